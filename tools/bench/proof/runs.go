package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/course/experiment"
	"shardkv/internal/ctl/ycsb"
)

const (
	servers    = 8
	serverRate = 1000 // requests a second
	perfect    = servers * serverRate
	// Enough callers that a server seldom idles for want of one.
	callers = 240
	// Runs mostly wait for their servers' turns, so two cores can carry this many.
	runsAtOnce = 4
	gcPercent  = 300
)

// The timetable of a run, in seconds. Only a dynamic one goes on after settledAt.
const (
	allowed   = 10 // to even out, from the start and from the shift
	shiftAt   = 15
	settledAt = 2 * shiftAt
	steadyFor = 60
)

var skewed = []ycsb.Distribution{ycsb.Zipfian, ycsb.HotPrefix}

// A run is one strategy under one load.
type run struct {
	load     ycsb.Distribution
	strategy experiment.Strategy

	counts    []experiment.Counts // at second 0, 1, 2, ...
	decisions []string
}

func (r *run) between(from, to int) experiment.Counts { return r.counts[to].Since(r.counts[from]) }

func measureAll(ctx context.Context, seed uint64) ([]*run, error) {
	// In the order that they start: the longest first, and the busy ones spread out.
	runs := []*run{
		{load: ycsb.Zipfian, strategy: experiment.Dynamic}, {load: ycsb.HotPrefix, strategy: experiment.Dynamic},
		{load: ycsb.Zipfian, strategy: experiment.Static}, {load: ycsb.HotPrefix, strategy: experiment.Static},
		{load: ycsb.Zipfian, strategy: experiment.Ring}, {load: ycsb.HotPrefix, strategy: experiment.ByKeys},
		{load: ycsb.Zipfian, strategy: experiment.ByKeys}, {load: ycsb.HotPrefix, strategy: experiment.Ring},
		{load: ycsb.Uniform, strategy: experiment.ByKeys}, // the control: how near to perfect this machine comes
	}

	// Storing and spreading keys takes the whole processor, so none of it
	// happens while anything is measured.
	var trials []*experiment.Trial
	for _, r := range runs {
		trial, err := experiment.Prepare(ctx, r.setup(seed))
		if err != nil {
			for _, prepared := range trials {
				prepared.Close()
			}
			return nil, err
		}
		trials = append(trials, trial)
	}
	// All the clusters share one heap, so each collection slows every run.
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	measuring, ctx := errgroup.WithContext(ctx)
	measuring.SetLimit(runsAtOnce)
	for i, r := range runs {
		trial := trials[i]
		trials[i] = nil // so that its keys are freed when it ends
		measuring.Go(func() error {
			if err := errors.Join(r.measure(ctx, trial), trial.Close()); err != nil {
				return fmt.Errorf("%s under %s load: %w", r.strategy, r.load, err)
			}
			return nil
		})
	}
	err := measuring.Wait()
	slices.SortFunc(runs, inTableOrder)
	return runs, err
}

func inTableOrder(a, b *run) int {
	loads := append(slices.Clone(skewed), ycsb.Uniform)
	strategies := []experiment.Strategy{experiment.Dynamic, experiment.Ring, experiment.ByKeys, experiment.Static}
	return cmp.Or(
		slices.Index(loads, a.load)-slices.Index(loads, b.load),
		slices.Index(strategies, a.strategy)-slices.Index(strategies, b.strategy))
}

func (r *run) setup(seed uint64) experiment.Setup {
	setup := experiment.Setup{Strategy: r.strategy, Rate: serverRate, Workload: ycsb.Default()}
	setup.Workload.Distribution, setup.Workload.Callers, setup.Workload.Seed = r.load, callers, seed
	for i := range servers {
		setup.Servers = append(setup.Servers, fmt.Sprintf("shard-%c", 'a'+i))
	}
	return setup
}

func (r *run) measure(ctx context.Context, trial *experiment.Trial) error {
	last := settledAt
	if r.strategy == experiment.Dynamic {
		last += steadyFor
	}
	if err := trial.Begin(ctx); err != nil {
		return err
	}
	for second := 0; second <= last; second++ {
		if err := experiment.SleepUntil(ctx, trial.Began().Add(time.Duration(second)*time.Second)); err != nil {
			return err
		}
		r.counts = append(r.counts, trial.Counts())
		if second == shiftAt {
			if err := trial.Shift(ctx); err != nil {
				return err
			}
		}
	}
	for _, decision := range trial.Balancer.Decisions() {
		r.decisions = append(r.decisions, fmt.Sprintf("%5.1f s  %s", decision.At.Sub(trial.Began()).Seconds(), decision.Text))
	}
	return nil
}
