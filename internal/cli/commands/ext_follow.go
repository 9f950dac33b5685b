package commands

import (
	"context"
	"errors"

	"shardkv/client"
	"shardkv/internal/cli/repl"
)

func (c *Client) followCommand() repl.Command {
	return repl.Command{
		Name: "follow", Args: "[PREFIX]", Summary: "print keys, and then their changes, until Ctrl-C",
		MaxArgs: 1, Run: c.follow,
	}
}

func (c *Client) follow(ctx context.Context, args []string) error {
	var keys client.Range
	if len(args) == 1 {
		keys.Prefix = args[0]
	}
	timed, cancel := c.withTimeoutIfGiven(ctx)
	defer cancel()
	synced := false
	for change, err := range c.cluster.Follow(timed, keys) {
		switch {
		case err != nil && timed.Err() == nil:
			return err
		case err != nil && !synced && ctx.Err() == nil:
			return errors.New("time ran out before every key was listed; check status, or give a longer --timeout")
		case err != nil:
			return nil // It was meant to run until now.
		case change.Synced:
			synced = true
			c.out.Line("synced")
		case change.Deleted:
			c.out.Line("delete " + change.Key)
		default:
			c.out.Line("put " + change.Key + ": " + change.Value)
		}
		if err := c.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}
