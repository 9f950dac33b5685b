package main

import (
	"context"
	"fmt"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/workload"
)

const aboutVerify = `
Read back every write in an acked file from kvctl load or probe. The exit status
is 1 if a key is missing or has another value.`

func verify(out *console.Console, args []string) error {
	var target target
	flags := cli.NewFlags("kvctl verify", targetUsage)
	flags.About = aboutVerify
	if err := target.parse(out, flags, args); err != nil {
		return err
	}
	acked, err := workload.ReadAcked(target.acked)
	if err != nil {
		return err
	}
	if acked.Torn > 0 {
		out.Note(fmt.Sprintf("the last line of %s was cut short, and is left out", target.acked))
	}
	return target.use(func(ctx context.Context, store workload.Store) error {
		findings, err := workload.Verify(ctx, store, acked.Entries)
		if err != nil {
			return err
		}
		summary := fmt.Sprintf("%d acknowledged, %d found, %d missing", len(acked.Entries), findings.Found, len(findings.Missing))
		if len(findings.Wrong) > 0 {
			summary += fmt.Sprintf(", %d wrong", len(findings.Wrong))
		}
		out.Line(summary)
		return firstLoss(target.acked, findings)
	})
}

func firstLoss(path string, findings workload.Findings) error {
	entries, fate := findings.Missing, "is missing"
	if len(entries) == 0 {
		entries, fate = findings.Wrong, "has another value"
	}
	if len(entries) == 0 {
		return nil
	}
	return fmt.Errorf("%s, line %d: %.80q %s; check that this is the same cluster, and whether its status shows a loss or evictions",
		path, entries[0].Line, entries[0].Key, fate)
}
