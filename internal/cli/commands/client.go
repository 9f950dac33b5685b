// Package commands holds what can be typed at a client, a server and a
// controller, and how the results are printed. The commands of extensions are
// in the files called ext_*.go, and wiring.go adds them to the core's.
package commands

import (
	"cmp"
	"context"
	"time"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/net"
)

const defaultTimeout = 10 * time.Second

// coreStore is what both of the library's clients can do without an extension.
type coreStore interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	Append(ctx context.Context, key, value string) error
	Delete(ctx context.Context, key string) (string, error)
	MultiGet(ctx context.Context, keys []string) ([]string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	Close() error
}

// A Client runs a client's commands. They can be listed and checked at once,
// and run after Dial or DialServer.
type Client struct {
	out     *console.Console
	timeout time.Duration // zero unless --timeout was given
	raw     bool

	store   store
	target  Cluster
	cluster *client.ShardKvClient // nil after DialServer
}

// NewClient returns a client that prints to out.
func NewClient(out *console.Console) *Client {
	return &Client{out: out}
}

// AddFlags defines the flags that change how commands run and print.
func (c *Client) AddFlags(flags *cli.Flags) {
	flags.PositiveDuration(&c.timeout, "timeout", "give up on a command after this `TIME` (default 10s, and never for "+untimedCommands+")")
	flags.BoolVar(&c.raw, "raw", false, "print each bare value and a newline")
}

// Dial connects to a cluster.
func (c *Client) Dial(ctx context.Context, target Cluster) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	cluster, err := target.Dial(ctx)
	if err != nil {
		return err
	}
	c.store = cluster
	c.cluster = cluster
	c.target = target
	return nil
}

// DialServer connects to one server, which is enough for SimpleCommands.
func (c *Client) DialServer(ctx context.Context, network net.Network, addr string) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	server, err := client.DialServer(ctx, addr, client.WithNetwork(network))
	if err != nil {
		return err
	}
	c.store = server
	return nil
}

// Library returns the connection that Dial made, for others to share.
func (c *Client) Library() *client.ShardKvClient { return c.cluster }

// Close ends the connections of a client that has dialled.
func (c *Client) Close() error {
	return c.store.Close()
}

func (c *Client) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(c.timeout, defaultTimeout))
}

func (c *Client) withTimeoutIfGiven(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return c.withTimeout(ctx)
}

// timed makes an action give up after the timeout.
func (c *Client) timed(action repl.Action) repl.Action {
	return func(ctx context.Context, args []string) error {
		ctx, cancel := c.withTimeout(ctx)
		defer cancel()
		return action(ctx, args)
	}
}

// once runs an action on a connection of its own. A server's or controller's
// prompt is used too seldom to keep one.
func (c *Client) once(target Cluster, action repl.Action) repl.Action {
	return c.timed(func(ctx context.Context, args []string) error {
		if err := c.Dial(ctx, target); err != nil {
			return err
		}
		defer c.Close()
		return action(ctx, args)
	})
}
