package main

import (
	"fmt"
	"strconv"

	"shardkv/internal/cli"
	"shardkv/internal/console"
	"shardkv/internal/storage"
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

func parseOptions(out *console.Console, args []string) (options server.Options, data storage.Options, err error) {
	flags := cli.NewFlags("server", "[FLAGS] PORT [CONTROLLER] [N_WORKERS]")
	flags.About = about
	flags.Advertise(&options.Advertise)
	flags.PositiveDuration(&options.Poll, "poll", "the `TIME` between polls of the controller (default 250ms)")
	flags.Group(&options.Group)
	flags.Storage(&data)
	flags.Ring(&options.Ring)
	flags.Capacity(&options.Capacity)
	security := flags.Security()
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return options, data, err
	}
	options.Logger = out.Logger(*verbose)
	if err := parseOperands(flags, &options); err != nil {
		return options, data, err
	}
	if options.Ring != "" {
		err = placeOnRing(flags, options, &data)
	} else {
		err = checkGroup(flags, options, data)
	}
	if err == nil {
		options.Network, err = security.NodeNetwork(options.Listen, options.Advertise, options.Logger)
	}
	return options, data, err
}

func checkGroup(flags *cli.Flags, options server.Options, data storage.Options) error {
	switch {
	case options.Group == "" && len(data.Members) > 0:
		return flags.Misuse("--members needs --group, the name that the members share")
	case options.Group != "" && len(data.Members) == 0:
		return flags.Misuse("--group needs --members, with every member's address")
	case options.Group != "" && options.Controller == "":
		return flags.Misuse("a group needs a CONTROLLER or --ring")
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
