package main

import (
	"cmp"
	"fmt"
	"math"

	"shardkv/common"
	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/heap"
	"shardkv/internal/cli/repl"
	"shardkv/internal/ctl/up"
	"shardkv/internal/durable/diskstore"
	"shardkv/internal/durable/storage"
	"shardkv/internal/ext/ring"
	"shardkv/internal/gateway/router"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const aboutUp = `
Start a controller and its servers in this process, spread the keyspace evenly,
and read a client's commands from stdin. Without --data-dir the keys end with
the cluster. A directory that holds a cluster brings it back as it was.

Commands:
`

type upOptions struct {
	up.Options
	router        router.Options
	security      *cli.Security
	clientNetwork net.Network
	serve         bool
	temporary     bool // it needs a directory, and was given none
}

func parseUp(out *console.Console, client *commands.Client, vocabulary repl.Commands, args []string) (o upOptions, err error) {
	flags := cli.NewFlags("kvctl up", "[FLAGS]")
	flags.About = aboutUp + vocabulary.Help()
	flags.IntVar(&o.Servers, "servers", 3, "start `N` servers")
	flags.IntVar(&o.Replicas, "replicas", 1, "make the controller and each server a group of `N`: 1, 3 or 5")
	flags.DataDir(&o.DataDir, "keep the cluster in `DIR`")
	flags.Store(&o.Store)
	flags.IntVar(&o.Port, "port", 13100, "the controller's `PORT`; the servers take the next ones, or free ones with 0")
	flags.Placement(&o.Placement, &o.VirtualNodes)
	flags.Capacity(&o.Capacity)
	flags.MaxMemory(&o.MaxMemory)
	flags.Dynamic(&o.Dynamic, &o.PinTime)
	o.HTTP = "127.0.0.1:0"
	flags.Listen(&o.HTTP, "http", "serve the dashboard on `PORT` (default a free one)")
	flags.Listen(&o.router.Listen, "router", "serve HTTP on `PORT`, such as 7000")
	flags.Listen(&o.router.Resp, "resp", "serve the Redis protocol on `PORT`, such as 6379")
	flags.BoolVar(&o.serve, "serve", false, "go on serving when piped input ends, until a signal")
	client.AddFlags(flags)
	o.security = flags.Security()
	flags.LogFormat(out)
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return o, err
	}
	if o.Placement == "hash" {
		o.VirtualNodes = cmp.Or(o.VirtualNodes, ring.DefaultVirtualNodes)
	}
	o.temporary = flags.Changed("replicas") && o.DataDir == ""
	o.Logger = out.Logger(*verbose)
	o.router.Logger, o.router.AllowFlush = o.Logger, o.DataDir == ""
	o.Accept = func(old up.Layout) error { return checkAgainst(old, o.Options, flags) }
	if err := cmp.Or(flags.AtMost(0), flags.CheckPlacement(o.Placement, o.VirtualNodes), checkUp(o.Options)); err != nil {
		return o, err
	}
	available := heap.DefaultLimit() / int64(o.Servers*o.Replicas) // They share this process.
	o.OpenStore = diskstore.Opener(diskstore.Memory(o.MaxMemory, available), o.Logger)
	o.MaxMemory = cmp.Or(o.MaxMemory, available)
	err = o.secure()
	return o, err
}

// secure chooses the networks. The members listen on loopback only.
func (o *upOptions) secure() (err error) {
	for _, listen := range []string{o.router.Listen, o.router.Resp} {
		if listen != "" && !rpc.IsLoopback(listen) && !o.security.Insecure {
			return cli.UsageError(fmt.Sprintf("listening on %s would let other machines read and change everything; "+
				"run the router program, with --certs-dir and --token-file, or give --insecure if you trust the whole network", listen))
		}
	}
	if o.Network, err = o.security.NodeNetwork("127.0.0.1:0", "", o.Logger); err != nil {
		return err
	}
	o.clientNetwork, err = o.security.ClientNetwork()
	return err
}

func checkUp(options up.Options) error {
	if options.Servers < 1 || options.Servers > common.MaxServers {
		return cli.UsageError(fmt.Sprintf("--servers must be from 1 to %d", common.MaxServers))
	}
	if options.Store == storage.OnDisk && options.DataDir == "" {
		return cli.UsageError("--store disk needs --data-dir")
	}
	if !storage.IsGroupSize(options.Replicas) {
		return cli.UsageError("--replicas must be 1, 3 or 5")
	}
	if options.Servers*options.VirtualNodes >= common.MaxShards {
		return cli.UsageError(fmt.Sprintf("--servers times --virtual-nodes must be below %d", common.MaxShards))
	}
	ports := (1 + options.Servers) * options.Replicas
	if last := math.MaxUint16 + 1 - ports; options.Port < 0 || options.Port > last {
		return cli.UsageError(fmt.Sprintf("--port must be from 0 to %d, since the servers take the next ports", last))
	}
	return nil
}

// checkAgainst refuses a flag that contradicts the cluster in the directory.
// --port 0 asks for no port in particular.
func checkAgainst(old up.Layout, options up.Options, flags *cli.Flags) error {
	contradiction := func(has string) error {
		return fmt.Errorf("%s holds a cluster with %s; leave the flag out, or name another directory", options.DataDir, has)
	}
	if has := cmp.Or(old.Placement, "range"); options.Placement != "" && options.Placement != has {
		return contradiction(fmt.Sprintf("--placement %s, not %s", has, options.Placement))
	}
	if has := cmp.Or(old.Store, storage.InMemory); options.Store != "" && options.Store != has {
		return contradiction(fmt.Sprintf("--store %s, not %s", has, options.Store))
	}
	if flags.Changed("dynamic") && options.Dynamic != old.Dynamic {
		return contradiction(fmt.Sprintf("--dynamic=%t", old.Dynamic))
	}
	if options.Capacity != 0 && old.Capacity == 0 {
		return contradiction("no --capacity, and one would evict its keys")
	}
	for _, flag := range []struct {
		name       string
		given, has int
	}{
		{"servers", options.Servers, len(old.Servers)},
		{"replicas", options.Replicas, len(old.Controller.Members)},
		{"port", options.Port, old.Port()},
		{"virtual-nodes", options.VirtualNodes, old.VirtualNodes},
		{"capacity", options.Capacity, old.Capacity},
	} {
		if flags.Changed(flag.name) && flag.given != 0 && flag.given != flag.has {
			return contradiction(fmt.Sprintf("--%s %d, not %d", flag.name, flag.has, flag.given))
		}
	}
	return nil
}
