package commands

// This file is where extensions would add to the commands. The core has none.

import (
	"context"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/net"
	"shardkv/server"
)

// untimedCommands names, for the help, the commands that have no default timeout.
const untimedCommands = "wait"

type store = coreStore

// A Cluster says how to find a cluster.
type Cluster struct {
	Controller string
	Network    net.Network // TCP if nil
}

// Dial returns a client of the library.
func (c Cluster) Dial(ctx context.Context) (*client.ShardKvClient, error) {
	return client.Dial(ctx, c.Controller, client.WithNetwork(c.Network))
}

// Commands lists all that a client of a cluster can do.
func (c *Client) Commands() repl.Commands {
	return append(c.dataCommands(), c.clusterCommands()...)
}

// SimpleCommands lists all that a client of one server can do.
func (c *Client) SimpleCommands() repl.Commands {
	return c.dataCommands()
}

// Controller lists the commands of the controller at addr.
func Controller(out *console.Console, network net.Network, addr string) repl.Commands {
	return NewClient(out).controllerCommands(Cluster{Controller: addr, Network: network})
}

// Server lists the commands of a server that was started with options.
func Server(out *console.Console, s *server.Server, options server.Options) repl.Commands {
	prompt := serverPrompt{
		client:     NewClient(out),
		server:     s,
		cluster:    Cluster{Controller: options.Controller, Network: options.Network},
		standalone: options.Controller == "",
	}
	return prompt.commands()
}

// formatOverview returns the heading and the table with which status begins.
func formatOverview(status client.Status) string {
	return configHeading(status) + formatServers(status.Servers, serverColumns())
}

func (*Client) explainRefusal(_ context.Context, _ string, err error) error { return err }

func explainNoOwner(_ common.Config, key string) error { return unassignedError(key) }
