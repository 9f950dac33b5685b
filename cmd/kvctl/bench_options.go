package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/up"
	"shardkv/internal/ctl/ycsb"
	"shardkv/internal/ext/ring"
	"shardkv/internal/rpc"
)

const aboutBench = `
Load keys, send a YCSB mix of requests, and print the throughput, the latencies
and each server's share of the requests. Ctrl-C ends the run early.

Without --controller it starts a temporary cluster in this process. With one,
its keys start with "` + benchPrefix + `", it refuses to run if any key there does
already, and it deletes its keys at the end.

Mixes:
  A  50% reads, 50% updates     D  95% reads, 5% inserts
  B  95% reads, 5% updates      E  95% short scans, 5% inserts
  C  only reads                 F  50% reads, 50% read-modify-writes

Distributions:
  uniform     every key alike
  zipfian     a few popular keys, scattered; the hottest of 100,000 takes 8%
  hot-prefix  90% of the requests go to 2% of the keys, which are neighbours
  shifting    the same, and the hot spot jumps every --shift-every
  ascending   each update adds a key after the last; the newest are read most`

// benchPrefix keeps the keys apart from those that a cluster has already.
const benchPrefix = "kvctl-bench:user:"

type benchOptions struct {
	ycsb.Workload
	controller      string
	security        *cli.Security
	temporary       up.Options
	length          time.Duration
	overwrite, json bool
}

func parseBench(out *console.Console, args []string) (o benchOptions, err error) {
	o = benchOptions{Workload: ycsb.Default(), temporary: up.Options{Replicas: 1}}
	flags := cli.NewFlags("kvctl bench", "[--controller CONTROLLER] [FLAGS]")
	flags.About = aboutBench
	flags.Func("controller", "measure the cluster of `CONTROLLER`", func(text string) error {
		o.controller = text
		_, err := rpc.ParseAddresses(text)
		return err
	})
	mix := flags.String("mix", string(o.Mix), "the mix, `A-F`")
	distribution := flags.String("distribution", "", "the distribution's `NAME` (default zipfian, or ascending for mix D)")
	seconds := flags.Float64("seconds", 10, "run for `S` seconds")
	flags.IntVar(&o.Keys, "keys", o.Keys, "load `N` keys first")
	flags.IntVar(&o.ValueBytes, "value-bytes", o.ValueBytes, "give each value `N` bytes")
	flags.IntVar(&o.Callers, "callers", o.Callers, "send from `N` callers at once")
	flags.IntVar(&o.Rate, "rate", 0, "send `N` operations a second in all (default as many as are answered)")
	flags.PositiveDuration(&o.ShiftEvery, "shift-every", "the `TIME` between jumps of a shifting hot spot (default a third of the run)")
	flags.Uint64Var(&o.Seed, "seed", o.Seed, "the `N` that fixes the popular keys and each caller's choices")
	prefix := flags.String("prefix", "", "start every key with `TEXT` (default "+o.Prefix+", or "+benchPrefix+" with --controller)")
	flags.BoolVar(&o.overwrite, "overwrite", false, "run although keys have the prefix, and replace and delete those in the way")
	flags.IntVar(&o.temporary.Servers, "servers", 3, "give the temporary cluster `N` servers")
	flags.Placement(&o.temporary.Placement, &o.temporary.VirtualNodes)
	flags.BoolVar(&o.temporary.Dynamic, "dynamic", false, "have the temporary cluster's controller follow the load")
	o.security = flags.Security()
	flags.BoolVar(&o.json, "json", false, "print JSON")
	if err := flags.Parse(out, args); err != nil {
		return o, err
	}

	o.Mix = ycsb.Mix(strings.ToUpper(*mix))
	o.Distribution = cmp.Or(ycsb.Distribution(strings.ToLower(*distribution)), o.Mix.Distribution())
	if inRange := *seconds >= 0.01 && *seconds <= maxProbeSeconds; !inRange {
		return o, flags.Misuse(fmt.Sprintf("--seconds must be from 0.01 to %d", maxProbeSeconds))
	}
	o.length = time.Duration(*seconds * float64(time.Second))
	if !flags.Changed("shift-every") {
		o.ShiftEvery = (o.length / 3).Round(time.Millisecond)
	}
	if o.controller != "" {
		o.Prefix = benchPrefix
	}
	o.Prefix = cmp.Or(*prefix, o.Prefix)
	if o.temporary.Placement == "hash" {
		o.temporary.VirtualNodes = cmp.Or(o.temporary.VirtualNodes, ring.DefaultVirtualNodes)
	}
	return o, cmp.Or(flags.AtMost(0), o.check(flags))
}

func (o benchOptions) check(flags *cli.Flags) error {
	if err := o.Check(); err != nil {
		return flags.Misuse(err.Error())
	}
	if flags.Changed("shift-every") && o.Distribution != ycsb.Shifting {
		return flags.Misuse("--shift-every needs --distribution shifting")
	}
	if o.controller == "" && o.security.CertsDir != "" {
		return flags.Misuse("--certs-dir needs --controller")
	}
	for _, name := range []string{"servers", "placement", "virtual-nodes", "dynamic"} {
		if o.controller != "" && flags.Changed(name) {
			return flags.Misuse("--" + name + " describes a temporary cluster, so it does not go with --controller")
		}
	}
	return cmp.Or(flags.CheckPlacement(o.temporary.Placement, o.temporary.VirtualNodes), checkUp(o.temporary))
}
