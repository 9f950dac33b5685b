package commands

import (
	"context"
	"errors"
	"fmt"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

func (c *Client) balancerCommands() repl.Commands {
	return repl.Commands{
		planCommand(c.timed(c.plan)),
		{Name: "pause", Summary: "stop a dynamic controller from beginning moves", Run: c.timed(c.pause(true))},
		{Name: "resume", Summary: "undo pause", Run: c.timed(c.pause(false))},
	}
}

func planCommand(run repl.Action) repl.Command {
	return repl.Command{Name: "plan", Summary: "print what the balancer would do about the present load", Run: run}
}

func (c *Client) plan(ctx context.Context, _ []string) error {
	return c.withBalancer(ctx, func(remote balancer.Remote) error {
		lines, err := remote.Plan(ctx)
		for _, line := range lines {
			c.out.Line(line)
		}
		return err
	})
}

func (c *Client) pause(paused bool) repl.Action {
	return func(ctx context.Context, _ []string) error {
		return c.withBalancer(ctx, func(remote balancer.Remote) error { return remote.Pause(ctx, paused) })
	}
}

// balanceCommand takes the place of the core's balance, to add --by-keys.
func (c *Client) balanceCommand() repl.Command {
	return repl.Command{
		Name: "balance", Args: "[--by-keys]", Summary: "spread the keyspace, or the stored keys, evenly over the servers",
		MaxArgs: 1, Run: c.timed(c.balanceSpaceOrKeys),
	}
}

func (c *Client) balanceSpaceOrKeys(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return c.balance(ctx, nil)
	}
	if args[0] != "--by-keys" {
		return cli.UsageError(fmt.Sprintf("unexpected argument %.40q; usage: balance [--by-keys]", args[0]))
	}
	return c.withBalancer(ctx, func(remote balancer.Remote) error { return remote.BalanceByKeys(ctx) })
}

func (c *Client) withBalancer(ctx context.Context, use func(balancer.Remote) error) error {
	if c.target.Ring != "" {
		return errors.New("a ring file fixes who owns what; to balance, use a controller")
	}
	// The client refuses another cluster's controller, and the new pool would not.
	if _, err := c.cluster.Query(ctx); err != nil {
		return err
	}
	pool := rpc.NewPool(c.target.Network)
	defer pool.Close()
	return use(balancer.Remote{Pool: pool, Controller: protocol.Group{Members: c.cluster.ControllerAddresses()}})
}
