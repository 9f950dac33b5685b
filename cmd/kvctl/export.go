package main

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/bulk"
)

const aboutExport = `
Print {"key": "...", "value": "..."} for each key, which kvctl import reads back
exactly. Bytes that are not UTF-8 go in key_base64 or value_base64 instead. A key
with a lifetime has its deadline in shardkv_expires.

A key that exists throughout appears once, even while ranges move. This is no
snapshot of one moment: each value is as of when it was read. If the exit status
is not 0, the output is incomplete.`

func exportKeys(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl export", bulkUsage+" [--prefix P]")
	flags.About = aboutExport
	target := newBulkTarget(flags)
	prefix := flags.String("prefix", "", "print only the keys that start with `P`, in that case")
	if err := target.parse(out, flags, args, 0); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // A reader that goes away must not end an export in silence.
	err := target.use(func(ctx context.Context, cluster *client.ShardKvClient) error {
		return bulk.Export(ctx, cluster, *prefix, out)
	})
	if err != nil {
		return fmt.Errorf("the output is incomplete: %w", err)
	}
	return nil
}
