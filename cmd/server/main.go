// Server stores keys, alone or as a member of a cluster.
package main

import (
	"cmp"
	"context"

	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/durable/storage"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/server"
)

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	options, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	url, stopHTTP, err := options.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	options.Around = rpc.Chain(options.Around, paceHeap(options.data.Dir != ""))
	stop := cli.ServiceSignals()
	return storage.Run(stop.First, options.data, func(ctx context.Context, log replica.Opener) error {
		options.Log = log
		return serve(ctx, stop, out, options.Options, url)
	})
}

func serve(ctx context.Context, stop cli.StopRequests, out *console.Console, options server.Options, url string) error {
	s, err := server.Start(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil // stopped before it served, so there is nothing to hand over
		}
		return err
	}
	out.Line("Listening on address " + s.Addr())
	if options.Controller != "" {
		out.Line("Shardcontroller on: " + options.Controller)
	}
	if url != "" {
		out.Line("HTTP on: " + url)
	}

	err = repl.New(out, "server", commands.Server(out, s, options)).Serve(ctx)
	if storage.Failure(ctx) != nil {
		return s.Close()
	}
	if repl.Interactive() {
		stop.CountFirst() // so that a second Ctrl-C is the second request
	}
	return cmp.Or(s.Shutdown(stop.Second), err)
}
