package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/workload"
)

const aboutProbe = `
Write new keys one at a time while you stop servers or move shards, then print
how many attempts were refused and the longest wait for an acknowledgement. Each
acknowledged write is added to the acked file, for kvctl verify. Ctrl-C ends it
early. The exit status is 1 if no write was acknowledged.`

const maxProbeSeconds = 1_000_000

func probe(out *console.Console, args []string) error {
	var target target
	flags := cli.NewFlags("kvctl probe", targetUsage+" [--seconds S]")
	flags.About = aboutProbe
	seconds := flags.Float64("seconds", 10, "write for `S` seconds")
	if err := target.parse(out, flags, args); err != nil {
		return err
	}
	if inRange := *seconds >= 0.01 && *seconds <= maxProbeSeconds; !inRange {
		return flags.Misuse(fmt.Sprintf("--seconds must be from 0.01 to %d", maxProbeSeconds))
	}
	return target.record(func(ctx context.Context, store workload.Store, acked *workload.Recorder) error {
		began := time.Now()
		result, err := workload.Probe(ctx, store, acked, time.Duration(*seconds*float64(time.Second)))
		if ctx.Err() != nil || err != nil {
			*seconds = math.Round(time.Since(began).Seconds()*10) / 10
		}
		out.Line(fmt.Sprintf("%d writes acknowledged in %s seconds, %d attempts refused",
			result.Acknowledged, strconv.FormatFloat(*seconds, 'f', -1, 64), result.Refused))
		out.Line(fmt.Sprintf("longest pause: %.2f s", result.LongestPause.Seconds()))
		switch {
		case err != nil || result.Refused == 0:
			return err
		case result.Acknowledged == 0:
			return fmt.Errorf("no write was acknowledged: %w", result.FirstRefusal)
		}
		out.Note("the first refusal: " + result.FirstRefusal.Error())
		return nil
	})
}
