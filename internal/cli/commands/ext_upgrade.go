package commands

import (
	"context"
	"fmt"

	"shardkv/internal/cli/repl"
)

func (c *Client) upgradeCommand() repl.Command {
	return repl.Command{
		Name: "upgrade", Summary: "raise the cluster to the newest version; older servers can never return",
		Run: c.timed(c.upgrade),
	}
}

func (c *Client) upgrade(ctx context.Context, _ []string) error {
	version, err := c.store.Upgrade(ctx)
	if err != nil {
		return err
	}
	c.out.Line(fmt.Sprintf("Cluster version: %d", version))
	return nil
}
