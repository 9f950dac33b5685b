package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/backup"
)

const aboutBackup = `
Write every key, with its deadline, to FILE. The file shows the whole cluster at
one instant, so no transaction is half in it. The cluster goes on serving; its
writes wait for a moment at the start.

FILE appears, or is replaced, only once the backup is whole and on the disk.`

const aboutRestore = `
Load a file of kvctl backup into an empty cluster whose ranges are assigned. That
cluster may have any number of servers, and any placement and store.

The whole file is checked before anything is written. If the restore stops, run it
again, and it goes on. Keep applications away until it has finished.`

func backUp(out *console.Console, args []string) error {
	target, path, err := parseBackupFlags(out, "kvctl backup", aboutBackup, args)
	if err != nil {
		return err
	}
	return target.use(func(ctx context.Context, _ *client.ShardKvClient) error {
		progress, removeBar := showKeys(out)
		source := backup.Source{Controller: target.Controller, Ring: target.Ring, Network: target.Network}
		summary, err := backup.Save(ctx, source, path, progress)
		removeBar()
		if err != nil && ctx.Err() != nil {
			return errors.New("interrupted, so no backup was written")
		}
		if err == nil {
			out.Line("keys backed up: " + describeBackup(summary))
		}
		return err
	})
}

func restore(out *console.Console, args []string) error {
	target, path, err := parseBackupFlags(out, "kvctl restore", aboutRestore, args)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; name a file of kvctl backup that you can read", err)
	}
	defer file.Close()
	return target.use(func(ctx context.Context, cluster *client.ShardKvClient) error {
		progress, removeBar := showKeys(out)
		summary, err := backup.Restore(ctx, file, cluster, progress)
		removeBar()
		if err != nil && ctx.Err() != nil {
			return errors.New("interrupted; the restore goes on if you run it again")
		}
		if err == nil {
			out.Line("keys restored: " + describeBackup(summary))
		}
		return err
	})
}

func parseBackupFlags(out *console.Console, name, about string, args []string) (target *bulkTarget, path string, err error) {
	flags := cli.NewFlags(name, bulkUsage+" FILE")
	flags.About = about
	target = newBulkTarget(flags)
	if err := target.parse(out, flags, args, 1); err != nil {
		return nil, "", err
	}
	switch flags.Arg(0) {
	case "":
		return nil, "", flags.Misuse("FILE is missing")
	case "-":
		return nil, "", flags.Misuse("FILE must be a file on a disk, and not a pipe")
	}
	return target, flags.Arg(0), nil
}

func describeBackup(summary backup.Summary) string {
	return fmt.Sprintf("%d, as of %s", summary.Keys, summary.TakenAt.UTC().Format(time.RFC3339))
}

// noteInterval is long enough that a small backup, run by cron, says nothing on stderr.
const noteInterval = 5 * time.Second

// noteKeys prints a line now and then, which suits a log.
func noteKeys(out *console.Console) backup.Progress {
	notedAt := time.Now()
	return func(stage string, done, total int) {
		if time.Since(notedAt) < noteInterval {
			return
		}
		notedAt = time.Now()
		note := fmt.Sprintf("%s keys: %d", stage, done)
		if total >= done {
			note += fmt.Sprintf(" of %d", total)
		}
		out.Note(note)
	}
}

// showKeys draws a bar for each stage if stderr is a terminal, and otherwise prints lines.
func showKeys(out *console.Console) (progress backup.Progress, remove func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return noteKeys(out), func() {}
	}
	var bar *progressbar.ProgressBar
	shown := ""
	remove = func() {
		if bar != nil {
			_, _ = bar.Exit(), bar.Clear()
		}
	}
	return func(stage string, done, total int) {
		if stage != shown {
			remove()
			size := int64(total)
			if total == 0 {
				size = -1 // a spinner
			}
			bar, shown = newBar(size, progressbar.OptionSetDescription(stage+" keys")), stage
		}
		if total > 0 {
			done = min(done, total)
		}
		_ = bar.Set(done) // Nothing can be done if the terminal fails.
	}, remove
}
