package main

// This file adds the extensions to the program. "make core" replaces it with one
// that adds none, so no other core file may name an extension.

import (
	"context"
	"strings"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/durable/storage"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/shardcontroller"
)

const about = `
Decide which server owns which keys. PORT listens on 127.0.0.1, HOST:PORT
listens there, and port 0 picks a free one.

With --data-dir the configuration survives a restart. With --members too, this
is one member of a group, which serves while most of its members are up. --add-to
makes it one more member of a durable controller that is running.

With --placement hash a ring gives each server its share as it joins, in place
of move and balance. A cluster keeps the placement that it was created with.

With --dynamic it assigns the keyspace itself, and moves ranges to follow the load.

Listening beyond loopback takes --certs-dir, or else --insecure.

Commands at the prompt: query, status, plan, help, exit.`

// extensions holds what the extensions' flags ask for.
type extensions struct {
	data      storage.Options
	balancing balancer.Options
	security  *cli.Security
	http      string
	httpURL   string // set once that port is open
}

func (e *extensions) addFlags(flags *cli.Flags, options *shardcontroller.Options) {
	flags.Storage(&e.data)
	flags.Func("add-to", "on an empty directory, become one more member of the controller at the addresses `GROUP`", func(text string) (err error) {
		e.data.AddVia, err = rpc.ParseAddresses(text)
		return err
	})
	flags.Placement(&options.Placement, &options.VirtualNodes)
	flags.Dynamic(&e.balancing.Dynamic, &e.balancing.PinTime)
	e.security = flags.Security()
	flags.Listen(&e.http, "http", "serve the dashboard, /metrics and /healthz on `PORT`, or on HOST:PORT")
}

// configure checks the parsed flags against each other, and completes options.
func (e *extensions) configure(flags *cli.Flags, options *shardcontroller.Options) (err error) {
	if err := flags.CheckPlacement(options.Placement, options.VirtualNodes); err != nil {
		return err
	}
	cli.MatchMembers(&e.data, options.Listen, &options.Advertise)
	if err := flags.CheckStorage(e.data, options.Listen, options.Advertise); err != nil {
		return err
	}
	options.Network, err = e.security.NodeNetwork(options.Listen, options.Advertise, options.Logger)
	return err
}

// run starts the extensions, adds them to options, and calls serve. It stops
// them when serve returns.
func (e *extensions) run(ctx context.Context, options *shardcontroller.Options, serve func(context.Context) error) error {
	defer e.security.Credentials.Watch(options.Logger)()
	e.balancing.Logger = options.Logger
	b := balancer.Start(e.balancing)
	defer b.Close()
	options.Around = b.Middleware
	if e.http != "" {
		stopHTTP, err := e.serveHTTP(options, b)
		if err != nil {
			return err
		}
		defer stopHTTP()
	}
	return storage.Run(ctx, e.data, func(ctx context.Context, log replica.Opener) error {
		options.Log = log
		return serve(ctx)
	})
}

// serveHTTP opens the port of --http, and changes options so that the metrics
// and the dashboard see the controller's requests and events.
func (e *extensions) serveHTTP(options *shardcontroller.Options, b *balancer.Balancer) (stop func(), err error) {
	listener, url, err := e.security.ListenHTTP(e.http)
	if err != nil {
		return nil, err
	}
	e.httpURL = url
	member := metrics.NewMember(metrics.Controller)
	member.ShowCredentials(e.security.Credentials)
	page := dashboard.Of(b, dashboard.Options{Listen: e.http, URL: url, Network: options.Network})
	options.Around = rpc.Chain(member.Around, page.Middleware, options.Around)
	options.Logger = member.Watch(options.Logger)
	routes := member.Routes()
	routes.Handle("/", page)
	return metrics.Serve(listener, routes, options.Logger), nil
}

// addressToAsk returns where the prompt sends its commands. In a group only the
// leader answers, and that may be another member.
func (e *extensions) addressToAsk(controller *shardcontroller.Controller) string {
	if len(e.data.Members) == 0 {
		return controller.Addr()
	}
	return strings.Join(e.data.Members, ",")
}

// announce prints where the extensions listen.
func (e *extensions) announce(out *console.Console) {
	if e.httpURL != "" {
		out.Line("HTTP on: " + e.httpURL)
	}
}

// failed reports whether ctx ended because the log has given up. The controller
// can then change nothing more, so it must close without an orderly shutdown.
func (e *extensions) failed(ctx context.Context) bool {
	return storage.Failure(ctx) != nil
}
