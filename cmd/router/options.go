package main

import (
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/gateway/router"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const about = `
Serve a cluster's keys over HTTP, and with --resp over the Redis protocol too.
A router keeps no data, so any number can run side by side. An ADDRESS is a PORT
on 127.0.0.1 or a HOST:PORT, and port 0 picks a free one.

  curl -X PUT -d hello http://127.0.0.1:7000/v1/keys/greeting
  curl http://127.0.0.1:7000/v1/keys/greeting
  curl 'http://127.0.0.1:7000/v1/keys?prefix=gr'
  curl http://127.0.0.1:7000/healthz
  curl http://127.0.0.1:7000/metrics

Listening beyond loopback takes --token-file and TLS, or else --insecure. TLS is
--tls-cert and --tls-key, or failing those the node's certificate in --certs-dir.
These files may change while it runs. The token file has one token on each line.

On Ctrl-C or SIGTERM it answers the requests under way, then ends. A second
signal ends it at once.`

type options struct {
	router.Options
	controller, ring string
	network          net.Network
}

func parseOptions(out *console.Console, args []string) (o options, err error) {
	flags := cli.NewFlags("router", "(--controller CONTROLLER | --ring FILE) [FLAGS]")
	flags.About = about
	flags.Func("controller", "the cluster's `CONTROLLER`: an address, or a comma-separated list", func(text string) error {
		members, err := rpc.ParseAddresses(text)
		o.controller = strings.Join(members, ",")
		return err
	})
	flags.StringVar(&o.ring, "ring", "", "the ring `FILE` of a cluster that has no controller")
	o.Listen = "127.0.0.1:7000"
	flags.Listen(&o.Listen, "listen", "serve HTTP on `ADDRESS` (default "+o.Listen+")")
	flags.Listen(&o.Resp, "resp", "serve the Redis protocol on `ADDRESS`, such as 6379")
	flags.BoolVar(&o.Strict, "strict", false, "apply each Redis pipeline in order, and make MSET, MGET and DEL atomic across servers")
	flags.BoolVar(&o.AllowFlush, "allow-flush", false, "let Redis's FLUSHDB and FLUSHALL delete every key")
	flags.PositiveDuration(&o.Timeout, "timeout", "the `TIME` that an HTTP request waits for the cluster or a stalled caller (default 10s)")
	access := defineAccessFlags(flags)
	flags.LogFormat(out)
	verbose := flags.Verbose()
	if err := flags.Parse(out, args); err != nil {
		return o, err
	}
	if (o.controller == "") == (o.ring == "") {
		return o, flags.Misuse("give either --controller or --ring")
	}
	if (o.Strict || o.AllowFlush) && o.Resp == "" {
		return o, flags.Misuse("--strict and --allow-flush are about the Redis protocol; give --resp too")
	}
	o.Logger = out.Logger(*verbose)
	if err := flags.AtMost(0); err != nil {
		return o, err
	}
	if err := access.apply(&o.Options); err != nil {
		return o, err
	}
	o.network, err = access.security.ClientNetwork()
	o.Credentials = append(o.Credentials, access.security.Credentials...)
	return o, err
}
