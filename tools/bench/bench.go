package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"shardkv/tools/bench/load"
)

const (
	// stepLimit is far more than any step takes, beyond its round, unless it hangs.
	stepLimit = 10 * time.Minute
	// Each way is tried twice, for a quarter of a round.
	trials, trialsPerRound = 2, 4
)

// A bench is one run of the program.
type bench struct {
	options
	fleet  *fleet
	exit   func(error)
	report *report
}

func (b *bench) run() error {
	build, err := b.fleet.prepare()
	if err != nil {
		return err
	}
	// Both files are made now, so that a bad path does not waste a run.
	json, err := os.Create(cmp.Or(b.json, filepath.Join(build, "bench.json")))
	if err != nil {
		return err
	}
	if err := b.startProfile(); err != nil {
		return err
	}
	b.report = newReport(b.options)
	for _, stage := range stages() {
		stage.rows = slices.DeleteFunc(stage.rows, func(r row) bool { return !b.wants(r) })
		if len(stage.rows) > 0 {
			b.runStage(stage)
		}
	}
	b.report.printTable(os.Stdout)
	if err := cmp.Or(b.report.writeJSON(json), json.Close()); err != nil {
		return err
	}
	b.fleet.note("the figures of every round are in %s", json.Name())
	if slices.ContainsFunc(b.report.Rows, func(r rowResult) bool { return r.Failed != "" }) {
		return errors.New("some rows failed; the table says why")
	}
	return nil
}

func (b *bench) startProfile() error {
	if b.cpuProfile == "" {
		return nil
	}
	file, err := os.Create(b.cpuProfile)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}

func (b *bench) runStage(s stage) {
	failure := b.provide(s.needs)
	var pair [2]*contender
	for i, side := range s.sides {
		pair[i] = &contender{side: side, options: b.options, site: b.fleet.newSite(), keys: load.Keyset{Prefix: usualPrefix, Count: b.scaled(side.keys)}}
		defer pair[i].site.stop()
	}
	for _, c := range pair {
		if failure == nil && !s.bare {
			b.fleet.note("starting %q, with %d keys", c.name, c.keys.Count)
			failure = b.step("setup", c, c.deploy)
		}
	}
	for _, r := range s.rows {
		result := rowResult{Name: r.name, Work: r.work, Sides: [2]string{pair[0].name, pair[1].name}}
		if failure == nil {
			failure = b.runRow(r, pair, &result)
		}
		if errors.As(failure, new(missingError)) {
			result.Skipped = failure.Error()
		} else if failure != nil { // the systems cannot be trusted for the later rows either
			result.Failed = failure.Error()
		}
		b.fleet.note("%s", result.summary())
		b.report.Rows = append(b.report.Rows, result)
	}
}

func (b *bench) provide(needs []need) error {
	for _, need := range needs {
		if err := need(b); err != nil {
			return err
		}
	}
	return nil
}

// runRow changes who goes first in each round, so that drift favours neither.
func (b *bench) runRow(r row, pair [2]*contender, result *rowResult) error {
	for i, c := range pair {
		if err := b.step("setup", c, func() error { return c.chooseWay(r.trial) }); err != nil {
			return err
		}
		result.Ways[i] = c.way.name
	}
	rounds := make([][2]figures, b.rounds)
	for round := range rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			pair[i].seed = uint64(round) << 32 // the same keys for both
			err := b.step(r.name, pair[i], func() (err error) {
				rounds[round][i], err = r.sample(pair[i])
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	for _, figure := range r.shown {
		result.Figures = append(result.Figures, compare(figure, rounds))
	}
	return nil
}

// step does some work on one side, with none of the other's garbage to collect.
func (b *bench) step(name string, c *contender, work func() error) (err error) {
	runtime.GC()
	watchdog := time.AfterFunc(stepLimit+10*b.round, func() { b.exit(fmt.Errorf("%s hangs on %s", name, c.name)) })
	defer watchdog.Stop()
	pprof.Do(context.Background(), pprof.Labels("row", name, "side", c.name), func(context.Context) { err = work() })
	if err = cmp.Or(c.site.crash(), err); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}
