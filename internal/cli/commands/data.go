package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
)

// dataCommands lists the commands that read and write keys.
func (c *Client) dataCommands() repl.Commands {
	return repl.Commands{
		{
			Name: "get", Args: "KEY", Summary: "print a key's value",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.get),
		},
		{
			Name: "put", Args: "KEY VALUE...", Summary: "set a key's value",
			MinArgs: 2, MaxArgs: repl.Unlimited, Run: c.timed(c.put),
		},
		{
			Name: "append", Args: "KEY VALUE...", Summary: "add to a key's value, or create it",
			MinArgs: 2, MaxArgs: repl.Unlimited, Run: c.timed(c.append),
		},
		{
			Name: "delete", Args: "KEY", Summary: "remove a key, and print its value",
			MinArgs: 1, MaxArgs: 1, Run: c.timed(c.delete),
		},
		{
			Name: "multiget", Args: "KEY...", Summary: "print several keys' values",
			MinArgs: 1, MaxArgs: repl.Unlimited, Run: c.timed(c.multiGet),
		},
		{
			Name: "multiput", Args: "KEY VALUE [KEY VALUE ...]", Summary: "set several keys' values",
			MinArgs: 2, MaxArgs: repl.Unlimited, Run: c.timed(c.multiPut),
		},
	}
}

func (c *Client) get(ctx context.Context, args []string) error {
	value, err := c.store.Get(ctx, args[0])
	if err != nil {
		return err
	}
	c.printValues("Got value: ", value)
	return nil
}

func (c *Client) put(ctx context.Context, args []string) error {
	return c.store.Put(ctx, args[0], strings.Join(args[1:], " "))
}

func (c *Client) append(ctx context.Context, args []string) error {
	return c.store.Append(ctx, args[0], strings.Join(args[1:], " "))
}

func (c *Client) delete(ctx context.Context, args []string) error {
	old, err := c.store.Delete(ctx, args[0])
	if err != nil {
		return err
	}
	c.printValues("Got value: ", old)
	return nil
}

func (c *Client) multiGet(ctx context.Context, keys []string) error {
	values, err := c.store.MultiGet(ctx, keys)
	if err != nil {
		return err
	}
	c.printValues("Got values: ", values...)
	return nil
}

func (c *Client) multiPut(ctx context.Context, args []string) error {
	if len(args)%2 != 0 {
		return cli.UsageError(fmt.Sprintf("key %.40q has no value; give keys and values in pairs, and quote a value that has spaces", args[len(args)-1]))
	}
	var keys, values []string
	for pair := range slices.Chunk(args, 2) {
		keys = append(keys, pair[0])
		values = append(values, pair[1])
	}
	return c.store.MultiPut(ctx, keys, values)
}

func (c *Client) printValues(label string, values ...string) {
	if !c.raw {
		c.out.Line(label + strings.Join(values, " "))
		return
	}
	for _, value := range values {
		c.out.Line(value)
	}
}
