package commands

import (
	"context"
	"fmt"

	"shardkv/client"
	"shardkv/internal/cli/repl"
)

func (c *Client) watchCommand() repl.Command {
	return repl.Command{Name: "watch", Summary: "print each new configuration and change of leader, until Ctrl-C", Run: c.watch}
}

func (c *Client) watch(ctx context.Context, _ []string) error {
	ctx, cancel := c.withTimeoutIfGiven(ctx)
	defer cancel()
	for event := range c.cluster.Watch(ctx) {
		c.printEvent(event)
		if err := c.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) printEvent(event client.Event) {
	switch {
	case event.Config != 0:
		c.out.Line(fmt.Sprintf("config %d", event.Config))
	case event.Role == "unreachable":
		// That is the client's own finding, and no event of the member's.
		c.out.Note(fmt.Sprintf("%s %s is unreachable", event.Group, event.Member))
	default:
		c.out.Line(fmt.Sprintf("%s %s term=%d role=%s leader=%s read_only=%t",
			event.Group, event.Member, event.Term, event.Role, event.Leader, event.ReadOnly))
	}
}
