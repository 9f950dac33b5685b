package main

// This file is where extensions would be added to the program. The core has none.

import (
	"context"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/server"
)

const about = `
Store keys. PORT listens on 127.0.0.1, HOST:PORT listens there, and port 0
picks a free one. With a CONTROLLER the server joins that cluster; without one
it stands alone and takes every key. N_WORKERS (default 5) bounds the requests
that run at once. A number below 1024 straight after PORT is N_WORKERS.

On exit, Ctrl-C or SIGTERM it hands its keys to another server, then ends. A
second signal ends it at once.

Listening beyond loopback takes --insecure.

Commands at the prompt: join, leave, print store, print config, help, exit.`

type extensions struct {
	insecure *bool
}

func (e *extensions) addFlags(flags *cli.Flags, _ *server.Options) {
	e.insecure = flags.Insecure()
}

func (e *extensions) configure(_ *cli.Flags, options *server.Options) error {
	return cli.CheckListen(options.Listen, *e.insecure)
}

func (*extensions) run(ctx context.Context, _ *server.Options, serve func(context.Context) error) error {
	return serve(ctx)
}

func (*extensions) announce(*console.Console) {}

func (*extensions) failed(context.Context) bool { return false }
