package main

import (
	"cmp"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/durable/storage"
	"shardkv/shardcontroller"
)

const about = `
Decide which server owns which keys. PORT listens on 127.0.0.1, HOST:PORT
listens there, and port 0 picks a free one.

With --data-dir the configuration survives a restart. With --members too, this
is one member of a group, which serves while most of its members are up.

With --placement hash a ring gives each server its share as it joins, in place
of move and balance. A cluster keeps the placement that it was created with.

With --dynamic it assigns the keyspace itself, and moves ranges to follow the load.

Listening beyond loopback takes --certs-dir, or else --insecure.

Commands at the prompt: query, status, plan, help, exit.`

type options struct {
	shardcontroller.Options
	data      storage.Options
	security  *cli.Security
	http      string
	balancing balancer.Options
}

func parseOptions(out *console.Console, args []string) (o options, err error) {
	flags := cli.NewFlags("shardcontroller", "[FLAGS] PORT")
	flags.About = about
	flags.Advertise(&o.Advertise)
	flags.Storage(&o.data)
	flags.Placement(&o.Placement, &o.VirtualNodes)
	flags.Dynamic(&o.balancing.Dynamic, &o.balancing.PinTime)
	o.security = flags.Security()
	flags.Listen(&o.http, "http", "serve the dashboard, /metrics and /healthz on `PORT`, or on HOST:PORT")
	flags.LogFormat(out)
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return o, err
	}
	o.Logger = out.Logger(*verbose)
	o.Listen, err = flags.Address(0, "PORT")
	err = cmp.Or(err, flags.AtMost(1),
		flags.CheckPlacement(o.Placement, o.VirtualNodes), flags.CheckStorage(o.data, o.Listen, o.Advertise))
	if err == nil {
		o.Network, err = o.security.NodeNetwork(o.Listen, o.Advertise, o.Logger)
	}
	return o, err
}
