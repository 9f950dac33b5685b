package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/up"
	"shardkv/internal/ctl/ycsb"
)

// reportDelay is two default polls. A server's count of requests reaches the
// controller with its next one.
const reportDelay = 500 * time.Millisecond

// A benchRun is one run of kvctl bench. The first signal ends the measuring,
// and the second the tidying up.
type benchRun struct {
	benchOptions
	out     *console.Console
	stop    cli.StopRequests
	cluster *client.ShardKvClient
	runner  *ycsb.Runner
}

func bench(out *console.Console, args []string) error {
	options, err := parseBench(out, args)
	if err != nil {
		return err
	}
	b := &benchRun{benchOptions: options, out: out, stop: cli.ServiceSignals()}
	if b.controller != "" {
		return b.connect(b.controller, b.measureAsGuest)
	}
	cluster, err := up.Start(b.stop.First, b.temporary)
	if err != nil {
		return b.cannot("start the cluster", err)
	}
	defer cluster.Close()
	return b.connect(cluster.Controller(), b.measure)
}

func (b *benchRun) connect(controller string, work func() error) error {
	network, err := b.security.ClientNetwork()
	if err != nil {
		return err
	}
	if b.cluster, err = client.Dial(b.stop.First, controller, client.WithNetwork(network)); err != nil {
		return err
	}
	defer b.cluster.Close()
	if b.runner, err = ycsb.New(b.cluster, b.Workload); err != nil {
		return err
	}
	return work()
}

// measureAsGuest leaves a cluster with the keys that it had.
func (b *benchRun) measureAsGuest() error {
	if !b.overwrite {
		if err := b.checkPrefixIsFree(); err != nil {
			return err
		}
	}
	measuring := cmp.Or(b.measure(), b.out.Flush())
	err := b.runner.Remove(b.stop.Second)
	if err == nil {
		return measuring
	}
	b.out.Note(fmt.Sprintf("keys that start with %q may be left in the cluster", b.Prefix))
	return cmp.Or(measuring, b.cannot("delete the keys", err))
}

func (b *benchRun) checkPrefixIsFree() error {
	for entry, err := range b.cluster.Scan(b.stop.First, client.Range{Prefix: b.Prefix}) {
		if err != nil {
			return b.cannot("look for keys in the way", err)
		}
		return fmt.Errorf("the cluster has keys that start with %q, such as %.60q; give another --prefix, or --overwrite if they can go", b.Prefix, entry.Key)
	}
	return nil
}

func (b *benchRun) measure() error {
	if err := b.runner.Load(b.stop.First); err != nil {
		return b.cannot("load the keys", err)
	}
	before, err := b.freshStatus()
	if err != nil {
		return err
	}
	b.out.Note(fmt.Sprintf("loaded %d keys; running for %s", b.Keys, b.length))
	result := b.runner.Run(b.stop.First, b.length)
	after, err := b.freshStatus() // without it, the rest is still worth printing
	report := newBenchReport(b.Workload, result, ycsb.Shares(before, after))
	if b.json {
		err = cmp.Or(report.printJSON(b.out), err)
	} else {
		report.printTable(b.out)
		b.explainOneServer(report)
	}
	if result.Failed > 0 {
		return fmt.Errorf("%d operations failed; the first: %w", result.Failed, result.FirstFailure)
	}
	return err
}

func (b *benchRun) explainOneServer(report benchReport) {
	if servers := len(report.Servers); servers > 1 && report.Imbalance == float64(servers) && b.out.Flush() == nil {
		b.out.Note("the keys share a prefix, so one server's range holds them all; a cluster with --dynamic or --placement hash spreads them")
	}
}

func (b *benchRun) freshStatus() (client.Status, error) {
	time.Sleep(reportDelay)
	status, err := b.cluster.Status(b.stop.Second)
	if err != nil {
		return status, b.cannot("fetch the servers' counts", err)
	}
	return status, nil
}

func (b *benchRun) cannot(what string, err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}
