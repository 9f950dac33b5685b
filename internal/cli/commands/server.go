package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/server"
)

var errFixedRing = errors.New("a ring file fixes the membership; for a ring that can change, use a controller with --placement hash")

// Server lists a server's commands. It was started with options.
func Server(out *console.Console, s *server.Server, options server.Options) repl.Commands {
	cluster := Cluster{Controller: options.Controller, Ring: options.Ring, Network: options.Network}
	p := serverPrompt{client: NewClient(out), out: out, server: s, cluster: cluster}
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

type serverPrompt struct {
	client  *Client
	out     *console.Console
	server  *server.Server
	cluster Cluster
}

func (p serverPrompt) join(ctx context.Context, _ []string) error {
	if p.cluster.Ring != "" {
		return errFixedRing
	}
	return p.server.Join(ctx)
}

func (p serverPrompt) leave(ctx context.Context, _ []string) error {
	if p.cluster.Ring != "" {
		return errFixedRing
	}
	return p.server.Leave(ctx)
}

func (p serverPrompt) print(ctx context.Context, args []string) error {
	switch strings.ToLower(args[0]) {
	case "store":
		for key, value := range p.server.All() {
			p.out.Line(key + ": " + value)
		}
		return nil
	case "config":
		return p.printConfig(ctx)
	default:
		return cli.UsageError(fmt.Sprintf("cannot print %.40q; usage: print store|config", args[0]))
	}
}

func (p serverPrompt) printConfig(ctx context.Context) error {
	if p.cluster.Controller == "" && p.cluster.Ring == "" {
		return errors.New("this server stands alone and takes every key; for a configuration, start it as: server PORT CONTROLLER")
	}
	return p.client.once(p.cluster, p.client.query)(ctx, nil)
}
