package commands

import (
	"context"
	"fmt"
	"slices"

	"shardkv/common"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

func (c *Client) clusterCommands() repl.Commands {
	return repl.Commands{
		queryCommand(c.timed(c.query)),
		{
			Name: "join", Args: "ADDR", Summary: "add a server; only a hash ring gives it shards",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.join),
		},
		{
			Name: "leave", Args: "ADDR [--force]", Summary: "remove a server; --force gives up a dead one's keys",
			MinArgs: 1, MaxArgs: 2, Run: c.timed(c.leave), Complete: c.completeLeave,
		},
		{
			Name: "move", Args: "ADDR LO HI [LO HI ...]", Summary: "give ranges to a server; also takes [A, G], [Y, Z]",
			MinArgs: 2, MaxArgs: repl.Unlimited, Run: c.timed(c.move), Complete: c.completeMember, Split: splitMove,
		},
		{
			Name: "balance", Args: "[--by-keys]", Summary: "spread the keyspace, or the stored keys, evenly over the servers",
			MaxArgs: 1, Run: c.timed(c.balance),
		},
		{
			Name: "wait", Summary: "wait until all data is at its owner",
			Run: c.wait,
		},
		{
			Name: "owner", Args: "KEY", Summary: "print the server that owns a key",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.owner),
		},
		statusCommand(c.timed(c.status)),
		{
			Name: "watch", Summary: "print each new configuration and change of leader, until Ctrl-C",
			Run: c.watch,
		},
	}
}

func queryCommand(run repl.Action) repl.Command {
	return repl.Command{Name: "query", Summary: "print each server's shards", Run: run}
}

func (c *Client) query(ctx context.Context, _ []string) error {
	config, err := c.cluster.Query(ctx)
	if err != nil {
		return err
	}
	c.out.Lines(config.String())
	return nil
}

func (c *Client) join(ctx context.Context, args []string) error {
	name, err := serverName(args[0])
	if err != nil {
		return err
	}
	return c.cluster.Join(ctx, name)
}

func (c *Client) leave(ctx context.Context, args []string) error {
	members, leave := c.members, c.cluster.Leave
	if i := slices.Index(args, "--force"); i >= 0 {
		args = slices.Concat(args[:i], args[i+1:])
		members, leave = c.membersAndDraining, c.cluster.ForceLeave
	}
	if len(args) != 1 {
		return cli.UsageError("name one server; usage: leave ADDR [--force]")
	}
	name, err := findMember(ctx, args[0], members)
	if err != nil {
		return err
	}
	return c.suggestGroup(ctx, name, leave(ctx, name))
}

func (c *Client) owner(ctx context.Context, args []string) error {
	key := args[0]
	if len(key) == 0 || len(key) > common.MaxKeyBytes {
		return fmt.Errorf("the key has %d bytes; use 1 to %d", len(key), common.MaxKeyBytes)
	}
	config, err := c.cluster.Query(ctx)
	if err != nil {
		return err
	}
	owner, ok := config.GetServer(key)
	if !ok && config.Hashed() {
		return fmt.Errorf("no server owns %.80q, since the ring is empty; start a server", key)
	}
	if !ok {
		return fmt.Errorf("no server owns %.80q; assign its range with move, or all ranges with balance", key)
	}
	c.out.Line(owner)
	return nil
}
