package main

import (
	"context"
	"fmt"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/workload"
)

const aboutLoad = `
Write new keys all over the keyspace, and add each acknowledged write to the
acked file, for kvctl verify. It stops at the first write that fails.`

func load(out *console.Console, args []string) error {
	var target target
	flags := cli.NewFlags("kvctl load", targetUsage+" [--count N]")
	flags.About = aboutLoad
	count := flags.Int("count", 400, "write `N` keys")
	if err := target.parse(out, flags, args); err != nil {
		return err
	}
	if *count < 1 {
		return flags.Misuse("--count must be above zero")
	}
	return target.record(func(ctx context.Context, store workload.Store, acked *workload.Recorder) error {
		acknowledged, err := workload.Load(ctx, store, acked, *count)
		out.Line(fmt.Sprintf("%d writes acknowledged", acknowledged))
		return err
	})
}
