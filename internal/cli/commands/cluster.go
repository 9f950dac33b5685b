package commands

import (
	"context"
	"fmt"
	"slices"

	"shardkv/common"
	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

// clusterCommands lists the commands that show and change who owns what.
func (c *Client) clusterCommands() repl.Commands {
	return repl.Commands{
		queryCommand(c.timed(c.query)),
		{
			Name: "join", Args: "ADDR", Summary: "add a server, with no shards",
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
			Name: "balance", Summary: "spread the keyspace evenly over the servers",
			Run: c.timed(c.balance),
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
	members := c.members
	leave := c.cluster.Leave
	if i := slices.Index(args, "--force"); i >= 0 {
		args = slices.Concat(args[:i], args[i+1:])
		members = c.membersAndDraining
		leave = c.cluster.ForceLeave
	}
	if len(args) != 1 {
		return cli.UsageError("name one server; usage: leave ADDR [--force]")
	}
	name, err := findMember(ctx, args[0], members)
	if err != nil {
		return err
	}
	err = leave(ctx, name)
	return c.explainRefusal(ctx, name, err)
}

func (c *Client) balance(ctx context.Context, _ []string) error {
	return c.cluster.Balance(ctx)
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
	if !ok {
		return explainNoOwner(config, key)
	}
	c.out.Line(owner)
	return nil
}

func unassignedError(key string) error {
	return fmt.Errorf("no server owns %.80q; assign its range with move, or all ranges with balance", key)
}
