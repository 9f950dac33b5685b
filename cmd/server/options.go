package main

import (
	"fmt"
	"strconv"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/durable/storage"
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
group, which serves while most of its members are up.

With --ring there is no controller: the file names this server's group and its
members, and fixes which keys it holds.

Listening beyond loopback takes --certs-dir, or else --insecure.

Commands at the prompt: join, leave, print store, print config, help, exit.`

// firstUserPort tells "server 13101 8" from "server 13101 13100".
const firstUserPort = 1024

type options struct {
	server.Options
	data     storage.Options
	security *cli.Security
	http     string
}

func parseOptions(out *console.Console, args []string) (o options, err error) {
	flags := cli.NewFlags("server", "[FLAGS] PORT [CONTROLLER] [N_WORKERS]")
	flags.About = about
	flags.Advertise(&o.Advertise)
	flags.PositiveDuration(&o.Poll, "poll", "the `TIME` between polls of the controller (default 250ms)")
	flags.Group(&o.Group)
	flags.Storage(&o.data)
	flags.Ring(&o.Ring)
	flags.Capacity(&o.Capacity)
	o.security = flags.Security()
	flags.HTTP(&o.http)
	flags.LogFormat(out)
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return o, err
	}
	o.Logger = out.Logger(*verbose)
	if err := parseOperands(flags, &o.Options); err != nil {
		return o, err
	}
	if o.Ring != "" {
		err = placeOnRing(flags, o.Options, &o.data)
	} else {
		err = checkGroup(flags, o.Options, o.data)
	}
	if err == nil {
		o.Network, err = o.security.NodeNetwork(o.Listen, o.Advertise, o.Logger)
	}
	return o, err
}

func checkGroup(flags *cli.Flags, options server.Options, data storage.Options) error {
	if err := data.CheckGroup(options.Group != "", options.Controller != "", storage.FlagNames); err != nil {
		return flags.Misuse(err.Error())
	}
	return flags.CheckStorage(data, options.Listen, options.Advertise)
}

func parseOperands(flags *cli.Flags, options *server.Options) (err error) {
	if options.Listen, err = flags.Address(0, "PORT"); err != nil {
		return err
	}
	next := 1
	if next < flags.NArg() && !isWorkerCount(flags.Arg(next)) {
		if options.Controller, err = flags.Controller(next); err != nil {
			return err
		}
		next++
	}
	if next < flags.NArg() {
		if options.Workers, err = strconv.Atoi(flags.Arg(next)); err != nil || options.Workers < 1 {
			return flags.Misuse(fmt.Sprintf("N_WORKERS must be a number above zero, not %q", flags.Arg(next)))
		}
		next++
	}
	return flags.AtMost(next)
}

func isWorkerCount(word string) bool {
	number, err := strconv.Atoi(word)
	return err == nil && number < firstUserPort
}
