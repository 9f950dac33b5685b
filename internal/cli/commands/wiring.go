package commands

// This file adds the extensions to the core's commands. "make core" replaces it
// with one that adds none, so no other core file may name an extension.

import (
	"context"
	"slices"
	"strings"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/net"
	"shardkv/server"
)

// untimedCommands names, for the help, the commands that have no default timeout.
const untimedCommands = "wait, watch or follow"

// store is what both of the library's clients can do.
type store interface {
	coreStore
	ScanPage(ctx context.Context, r client.PageRequest) (client.Page, error)
	GetItem(ctx context.Context, key string) (client.Item, error)
	GetItems(ctx context.Context, keys []string) ([]client.Item, error)
	PutFor(ctx context.Context, key, value string, lifetime time.Duration) error
	Expire(ctx context.Context, key string, lifetime time.Duration) error
	Persist(ctx context.Context, key string) error
	Upgrade(ctx context.Context) (version int, err error)
}

// A Cluster says how to find a cluster: by its controller, or else by its ring file.
type Cluster struct {
	Controller, Ring string
	Network          net.Network // TCP if nil
}

// Dial returns a client of the library.
func (c Cluster) Dial(ctx context.Context) (*client.ShardKvClient, error) {
	if c.Ring != "" {
		return client.DialRing(ctx, c.Ring, client.WithNetwork(c.Network))
	}
	return client.Dial(ctx, c.Controller, client.WithNetwork(c.Network))
}

// Commands lists all that a client of a cluster can do.
func (c *Client) Commands() repl.Commands {
	commands := c.dataCommands()
	commands = append(commands, c.scanCommand(), c.followCommand())
	commands = append(commands, c.expiryCommands()...)
	commands = append(commands, c.transactionCommands()...)
	commands = append(commands, c.clusterCommands()...)
	commands = append(commands, c.removeCommand(), c.watchCommand())
	commands = append(commands, c.balancerCommands()...)
	commands = append(commands, c.upgradeCommand())
	named(commands, "join").Summary = "add a server; only a hash ring gives it shards"
	*named(commands, "balance") = c.balanceCommand()
	return commands
}

// SimpleCommands lists all that a client of one server can do.
func (c *Client) SimpleCommands() repl.Commands {
	commands := append(c.dataCommands(), c.scanCommand())
	commands = append(commands, c.expiryCommands()...)
	return append(commands, c.upgradeCommand())
}

// Controller lists the commands of the controller at addr.
func Controller(out *console.Console, network net.Network, addr string) repl.Commands {
	c := NewClient(out)
	self := Cluster{Controller: addr, Network: network}
	return append(c.controllerCommands(self), planCommand(c.once(self, c.plan)))
}

// Server lists the commands of a server that was started with options.
func Server(out *console.Console, s *server.Server, options server.Options) repl.Commands {
	prompt := serverPrompt{
		client:     NewClient(out),
		server:     s,
		cluster:    Cluster{Controller: options.Controller, Ring: options.Ring, Network: options.Network},
		standalone: options.Controller == "" && options.Ring == "",
	}
	commands := prompt.commands()
	// The controller's members may all have been replaced since the server started.
	named(commands, "print").Run = func(ctx context.Context, args []string) error {
		current := prompt
		current.cluster.Controller = strings.Join(s.ControllerAddresses(), ",")
		return current.print(ctx, args)
	}
	if options.Ring != "" {
		named(commands, "join").Run = refuseMembershipChange
		named(commands, "leave").Run = refuseMembershipChange
	}
	return commands
}

// named returns a command that is known to be in the list, so that it can be changed.
func named(commands repl.Commands, name string) *repl.Command {
	i := slices.IndexFunc(commands, func(c repl.Command) bool { return c.Name == name })
	return &commands[i]
}

// formatOverview returns the heading and the tables with which status begins.
func formatOverview(status client.Status) string {
	heading := configHeading(status)
	if usesRingFile(status) {
		heading = ringHeading(status)
	}
	columns := slices.Concat(serverColumns(), sizeColumns(status.Servers), evictionColumns(status.Servers), transactionColumns(status.Servers))
	return heading + formatServers(status.Servers, columns) + formatGroups(status)
}

// explainRefusal may reword the error, if any, of a command about the named server.
func (c *Client) explainRefusal(ctx context.Context, name string, err error) error {
	return c.suggestGroup(ctx, name, err)
}

// explainNoOwner says what to do about a key that has no owner.
func explainNoOwner(config common.Config, key string) error {
	if config.Hashed() {
		return emptyRingError(key)
	}
	return unassignedError(key)
}
