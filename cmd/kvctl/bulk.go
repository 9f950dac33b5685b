package main

import (
	"context"
	"os"
	"os/signal"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/rpc"
)

const bulkUsage = "(--controller CONTROLLER | --ring FILE)"

// A bulkTarget is the cluster of an import or an export.
type bulkTarget struct{ commands.Cluster }

func newBulkTarget(flags *cli.Flags) *bulkTarget {
	t := &bulkTarget{}
	flags.StringVar(&t.Controller, "controller", "", "use the cluster of `CONTROLLER`")
	flags.Ring(&t.Ring)
	return t
}

// parse reads the command's flags, and at most so many operands.
func (t *bulkTarget) parse(out *console.Console, flags *cli.Flags, args []string, operands int) (err error) {
	security := flags.Security()
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	if (t.Controller == "") == (t.Ring == "") {
		return flags.Misuse("give one of --controller and --ring")
	}
	if _, err := rpc.ParseAddresses(t.Controller); t.Ring == "" && err != nil {
		return cli.UsageError(err.Error())
	}
	if err := flags.AtMost(operands); err != nil {
		return err
	}
	t.Network, err = security.ClientNetwork()
	return err
}

// use runs work with a context that Ctrl-C or SIGTERM ends. A second signal
// ends the process, which may be stuck writing to a pipe.
func (t *bulkTarget) use(work func(context.Context, *client.ShardKvClient) error) error {
	ctx, stop := cli.ClientSignals()
	defer stop()
	ctx, stopInterrupts := signal.NotifyContext(ctx, os.Interrupt)
	defer stopInterrupts()
	context.AfterFunc(ctx, func() { stop(); stopInterrupts() })
	cluster, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return work(ctx, cluster)
}
