// Shardcontroller decides which server owns which keys.
package main

import (
	"cmp"
	"context"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/durable/storage"
	"shardkv/internal/replica"
	"shardkv/shardcontroller"
)

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	options, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	url, stopExtras, err := options.addExtras()
	if err != nil {
		return err
	}
	defer stopExtras()
	stop := cli.ServiceSignals()
	return storage.Run(stop.First, options.data, func(ctx context.Context, log replica.Opener) error {
		options.Log = log
		controller, err := shardcontroller.Start(options.Options)
		if err != nil {
			return err
		}
		out.Line("Listening on address " + controller.Addr())
		if url != "" {
			out.Line("HTTP on: " + url)
		}

		// Only the leader answers, and that may be another member.
		group := cmp.Or(strings.Join(options.data.Members, ","), controller.Addr())
		err = repl.New(out, "shardcontroller", commands.Controller(out, options.Network, group)).Serve(ctx)
		if storage.Failure(ctx) != nil {
			return controller.Close()
		}
		return cmp.Or(controller.Shutdown(stop.Second), err)
	})
}
