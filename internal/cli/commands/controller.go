package commands

import (
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/net"
)

// Controller lists the commands of the controller at addr. It asks itself as
// any client would, so the two always print alike.
func Controller(out *console.Console, network net.Network, addr string) repl.Commands {
	c, self := NewClient(out), Cluster{Controller: addr, Network: network}
	return repl.Commands{
		queryCommand(c.once(self, c.query)),
		statusCommand(c.once(self, c.status)),
		planCommand(c.once(self, c.plan)),
	}
}
