// Shardcontroller decides which server owns which keys.
package main

import (
	"cmp"
	"context"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/commands"
	"shardkv/internal/console"
	"shardkv/internal/repl"
	"shardkv/internal/replica"
	"shardkv/internal/storage"
	"shardkv/shardcontroller"
)

const about = `
Decide which server owns which keys. PORT listens on 127.0.0.1, HOST:PORT
listens there, and port 0 picks a free one.

With --data-dir the configuration survives a restart. With --members too, this
is one member of a group, which serves while most of its members are up.

With --placement hash a ring gives each server its share as it joins, in place
of move and balance. A cluster keeps the placement that it was created with.

Listening beyond loopback takes --certs-dir, or else --insecure.

Commands at the prompt: query, status, help, exit.`

func main() {
	cli.Main(run)
}

func run(out *console.Console, args []string) error {
	options, data, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	stop := cli.ServiceSignals()
	return storage.Run(stop.First, data, func(ctx context.Context, log replica.Opener) error {
		options.Log = log
		controller, err := shardcontroller.Start(options)
		if err != nil {
			return err
		}
		out.Line("Listening on address " + controller.Addr())

		// Only the leader answers, and that may be another member.
		group := cmp.Or(strings.Join(data.Members, ","), controller.Addr())
		err = repl.New(out, "shardcontroller", commands.Controller(out, options.Network, group)).Serve(ctx)
		if storage.Failure(ctx) != nil {
			return controller.Close()
		}
		return cmp.Or(controller.Shutdown(stop.Second), err)
	})
}

func parseOptions(out *console.Console, args []string) (options shardcontroller.Options, data storage.Options, err error) {
	flags := cli.NewFlags("shardcontroller", "[FLAGS] PORT")
	flags.About = about
	flags.Advertise(&options.Advertise)
	flags.Storage(&data)
	flags.Placement(&options.Placement, &options.VirtualNodes)
	security := flags.Security()
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return options, data, err
	}
	options.Logger = out.Logger(*verbose)
	options.Listen, err = flags.Address(0, "PORT")
	err = cmp.Or(err, flags.AtMost(1),
		flags.CheckPlacement(options.Placement, options.VirtualNodes), flags.CheckStorage(data, options.Listen, options.Advertise))
	if err == nil {
		options.Network, err = security.NodeNetwork(options.Listen, options.Advertise, options.Logger)
	}
	return options, data, err
}
