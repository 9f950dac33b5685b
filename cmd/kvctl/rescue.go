package main

import (
	"context"
	"fmt"
	"log/slog"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/rescue"
	"shardkv/internal/durable/diskstore"
	"shardkv/internal/rpc"
)

const aboutRescue = `
Copy keys that their cluster can no longer reach. What they are copied from is
only read, so a rescue can be run again.

With SERVERs: their controller has forgotten them. Stop the writers first, and name
every old server, a group as its members' addresses with commas between. Keys that
the new cluster has already are overwritten.

With --from-dir: a group has lost most of its members for good. Stop the others, and
run leave GROUP --force, or start a new cluster. Keys that the cluster has already
are kept. The rescue ends by saying what may be missing.`

func rescueKeys(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl rescue", bulkUsage+" (SERVER... | --from-dir DIR)")
	flags.About = aboutRescue
	target := newBulkTarget(flags)
	dirs := flags.StringArray("from-dir", nil, "copy the keys in a stopped member's `DIR`; repeat it for each that survives")
	if err := target.parse(out, flags, args, len(args)); err != nil {
		return err
	}
	if (len(*dirs) == 0) == (flags.NArg() == 0) {
		return flags.Misuse("give either the old servers or --from-dir")
	}
	if len(*dirs) > 0 {
		return target.use(func(ctx context.Context, cluster *client.ShardKvClient) error {
			return rescueDirs(ctx, out, *dirs, rescue.Target{Client: cluster, Controller: target.Controller, Network: target.Network})
		})
	}
	var stranded [][]string
	for _, server := range flags.Args() {
		members, err := rpc.ParseAddresses(server)
		if err != nil {
			return cli.UsageError(err.Error())
		}
		stranded = append(stranded, members)
	}
	return target.use(func(ctx context.Context, cluster *client.ShardKvClient) error {
		copied, err := rescue.Copy(ctx, target.Network, stranded, cluster)
		if err != nil {
			return fmt.Errorf("stopped after %d keys: %w", copied, err)
		}
		out.Line(fmt.Sprintf("keys copied: %d", copied))
		return nil
	})
}

func rescueDirs(ctx context.Context, out *console.Console, dirs []string, target rescue.Target) error {
	report, err := rescue.FromDirs(ctx, dirs, diskstore.ReadOnlyOpener(slog.New(slog.DiscardHandler)), target)
	if err != nil && report.Copied > 0 {
		return fmt.Errorf("the rescue stopped after %d keys, and goes on if you run it again: %w", report.Copied, err)
	}
	if err != nil {
		return err
	}
	out.Line(fmt.Sprintf("keys copied: %d", report.Copied))
	if report.Kept > 0 {
		out.Line(fmt.Sprintf("keys that the cluster had already, and kept: %d", report.Kept))
	}
	for _, caveat := range report.Caveats {
		out.Line(caveat)
	}
	return nil
}
