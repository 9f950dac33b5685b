package main

// This file is where extensions would be added to the program. The core has none.

import (
	"context"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/shardcontroller"
)

const about = `
Decide which server owns which keys. PORT listens on 127.0.0.1, HOST:PORT
listens there, and port 0 picks a free one.

Listening beyond loopback takes --insecure.

Commands at the prompt: query, status, help, exit.`

type extensions struct {
	insecure *bool
}

func (e *extensions) addFlags(flags *cli.Flags, _ *shardcontroller.Options) {
	e.insecure = flags.Insecure()
}

func (e *extensions) configure(_ *cli.Flags, options *shardcontroller.Options) error {
	return cli.CheckListen(options.Listen, *e.insecure)
}

func (*extensions) run(ctx context.Context, _ *shardcontroller.Options, serve func(context.Context) error) error {
	return serve(ctx)
}

func (*extensions) addressToAsk(controller *shardcontroller.Controller) string {
	return controller.Addr()
}

func (*extensions) announce(*console.Console) {}

func (*extensions) failed(context.Context) bool { return false }
