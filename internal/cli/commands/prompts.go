package commands

// This file has the prompts of a controller and of a server.

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/repl"
	"shardkv/server"
)

// controllerCommands lists the commands of the controller at self. It asks
// itself as any client would, so the two always print alike.
func (c *Client) controllerCommands(self Cluster) repl.Commands {
	return repl.Commands{
		queryCommand(c.once(self, c.query)),
		statusCommand(c.once(self, c.status)),
	}
}

// A serverPrompt runs the commands that are typed at a server.
type serverPrompt struct {
	client     *Client
	server     *server.Server
	cluster    Cluster
	standalone bool // the server belongs to no cluster
}

func (p serverPrompt) commands() repl.Commands {
	return repl.Commands{
		{
			Name: "join", Summary: "join the cluster again",
			Run: p.client.timed(p.join),
		},
		{
			Name: "leave", Summary: "hand over every key, and stay out until join",
			Run: p.client.timed(p.leave),
		},
		{
			Name: "print", Args: "store|config", Summary: "print the keys held here, or each server's shards",
			MinArgs: 1, MaxArgs: 1, Run: p.print, Complete: repl.OneOf("store", "config"),
		},
	}
}

func (p serverPrompt) join(ctx context.Context, _ []string) error {
	return p.server.Join(ctx)
}

func (p serverPrompt) leave(ctx context.Context, _ []string) error {
	return p.server.Leave(ctx)
}

func (p serverPrompt) print(ctx context.Context, args []string) error {
	switch strings.ToLower(args[0]) {
	case "store":
		for key, value := range p.server.All() {
			p.client.out.Line(key + ": " + value)
		}
		return nil
	case "config":
		return p.printConfig(ctx)
	default:
		return cli.UsageError(fmt.Sprintf("cannot print %.40q; usage: print store|config", args[0]))
	}
}

func (p serverPrompt) printConfig(ctx context.Context) error {
	if p.standalone {
		return errors.New("this server stands alone and takes every key; for a configuration, start it as: server PORT CONTROLLER")
	}
	query := p.client.once(p.cluster, p.client.query)
	return query(ctx, nil)
}
