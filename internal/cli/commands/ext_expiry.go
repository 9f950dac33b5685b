package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

func (c *Client) expiryCommands() repl.Commands {
	return repl.Commands{
		{
			Name: "putex", Args: "KEY TIME VALUE...", Summary: "set a key's value, and delete it after a TIME such as 30s",
			MinArgs: 3, MaxArgs: repl.Unlimited, Run: c.timed(c.putFor),
		},
		{
			Name: "expire", Args: "KEY TIME", Summary: "delete a key after a TIME",
			MinArgs: 2, MaxArgs: 2, Run: c.timed(c.expire),
		},
		{
			Name: "persist", Args: "KEY", Summary: "remove a key's lifetime",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.persist),
		},
		{
			Name: "ttl", Args: "KEY", Summary: "print the time that a key has left, or none",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.timeLeft),
		},
	}
}

func (c *Client) putFor(ctx context.Context, args []string) error {
	lifetime, err := parseLifetime(args[1])
	if err != nil {
		return err
	}
	return c.store.PutFor(ctx, args[0], strings.Join(args[2:], " "), lifetime)
}

func (c *Client) expire(ctx context.Context, args []string) error {
	lifetime, err := parseLifetime(args[1])
	if err != nil {
		return err
	}
	return c.store.Expire(ctx, args[0], lifetime)
}

func (c *Client) persist(ctx context.Context, args []string) error {
	return c.store.Persist(ctx, args[0])
}

func (c *Client) timeLeft(ctx context.Context, args []string) error {
	item, err := c.store.GetItem(ctx, args[0])
	if err != nil {
		return err
	}
	if item.Expires.IsZero() {
		c.out.Line("none")
		return nil
	}
	// The key is still there, even if this machine's clock is ahead of its server's.
	left := max(time.Until(item.Expires), time.Millisecond)
	c.out.Line(left.Round(time.Millisecond).String())
	return nil
}

func parseLifetime(word string) (time.Duration, error) {
	lifetime, err := time.ParseDuration(word)
	if err != nil || lifetime <= 0 {
		return 0, cli.UsageError(fmt.Sprintf("%.40q is not a lifetime; give a time above zero and up to 100 years, in ms, s, m or h, such as 1500ms, 30s or 24h", word))
	}
	return lifetime, nil
}
