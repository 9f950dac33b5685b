package main

// This file adds the extensions to the program. "make core" replaces it with one
// that adds none, so no other core file may name an extension.

import (
	"context"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/durable/storage"
	"shardkv/internal/durable/wal"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/replica"
	"shardkv/server"
)

const about = `
Store keys. PORT listens on 127.0.0.1, HOST:PORT listens there, and port 0
picks a free one. With a CONTROLLER the server joins that cluster; without one
it stands alone and takes every key. N_WORKERS (default 5) bounds the requests
that run at once. A number below 1024 straight after PORT is N_WORKERS.

On exit, Ctrl-C or SIGTERM it hands its keys to another server, then ends. A
second signal ends it at once.

With --data-dir the keys survive a restart, so it keeps them when it stops; only
leave hands them over. With --group and --members too, this is one member of a
group, which serves while most of its members are up. --add-to makes it one more
member of a durable server that is running.

With --ring there is no controller: the file names this server's group and its
members, and fixes which keys it holds.

Listening beyond loopback takes --certs-dir, or else --insecure.

Commands at the prompt: join, leave, print store, print config, help, exit.`

// extensions holds what the extensions' flags ask for.
type extensions struct {
	data     storage.Options
	addTo    string
	security *cli.Security
	http     string
	httpURL  string // set once that port is open
}

func (e *extensions) addFlags(flags *cli.Flags, options *server.Options) {
	flags.Group(&options.Group)
	flags.Storage(&e.data)
	flags.StringVar(&e.addTo, "add-to", "", "on an empty directory, become one more member of the server called `GROUP`")
	flags.Listen(&e.data.MovedFrom, "moved-from", "carry on under the same name with a directory that ran at `ADDR`, which must have stopped")
	flags.Store(&e.data.Store)
	flags.Ring(&options.Ring)
	flags.Capacity(&options.Capacity)
	flags.BoolVar(&options.Shrink, "shrink", false, "let a cache evict the keys that the data directory already holds, to meet --capacity or --max-memory")
	flags.MaxMemory(&options.MaxMemory)
	e.security = flags.Security()
	flags.Listen(&e.http, "http", "serve /metrics and /healthz on `PORT`, or on HOST:PORT")
}

// configure checks the parsed flags against each other, and completes options.
func (e *extensions) configure(flags *cli.Flags, options *server.Options) (err error) {
	if options.Shrink && options.Capacity == 0 {
		return flags.Misuse("--shrink needs --capacity")
	}
	if e.data.Store == storage.OnDisk && e.data.Dir == "" {
		return flags.Misuse("--store disk needs --data-dir")
	}
	if err := e.checkAddresses(flags, options); err != nil {
		return err
	}
	if options.Ring != "" {
		err = placeOnRing(flags, options, &e.data)
	} else {
		cli.MatchMembers(&e.data, options.Listen, &options.Advertise)
		err = checkGroup(flags, *options, e.data)
	}
	if err != nil {
		return err
	}
	options.Network, err = e.security.NodeNetwork(options.Listen, options.Advertise, options.Logger)
	return err
}

// run starts the extensions, adds them to options, and calls serve. It stops
// them when serve returns.
func (e *extensions) run(ctx context.Context, options *server.Options, serve func(context.Context) error) error {
	defer e.security.Credentials.Watch(options.Logger)()
	if e.http != "" {
		stopHTTP, err := e.serveHTTP(options)
		if err != nil {
			return err
		}
		defer stopHTTP()
	}
	e.limitMemory(options)
	var stored wal.Identity
	e.data.Opened = func(identity wal.Identity) { stored = identity }
	return storage.Run(ctx, e.data, func(ctx context.Context, log replica.Opener) error {
		if err := e.takeName(ctx, options, stored); err != nil {
			return err
		}
		options.Log = log
		return serve(ctx)
	})
}

// serveHTTP opens the port of --http, and changes options so that the metrics
// see the server's requests and events.
func (e *extensions) serveHTTP(options *server.Options) (stop func(), err error) {
	listener, url, err := e.security.ListenHTTP(e.http)
	if err != nil {
		return nil, err
	}
	e.httpURL = url
	member := metrics.NewMember(metrics.Server)
	member.ShowCredentials(e.security.Credentials)
	options.Around = member.Around
	options.Logger = member.Watch(options.Logger)
	return metrics.Serve(listener, member.Routes(), options.Logger), nil
}

// announce prints where the extensions listen.
func (e *extensions) announce(out *console.Console) {
	if e.httpURL != "" {
		out.Line("HTTP on: " + e.httpURL)
	}
}

// failed reports whether ctx ended because the log has given up. The server
// can then change nothing more, so it must close without an orderly shutdown.
func (e *extensions) failed(ctx context.Context) bool {
	return storage.Failure(ctx) != nil
}
