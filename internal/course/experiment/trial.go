package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/ctl/ycsb"
	"shardkv/internal/ext/load"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// A Strategy decides which server has which keys.
type Strategy string

// The strategies.
const (
	Static  Strategy = "static"          // after balance
	ByKeys  Strategy = "static, by keys" // after balance --by-keys
	Ring    Strategy = "hash ring"
	Dynamic Strategy = "dynamic" // from the first server owning everything
)

// A Setup describes a Trial.
type Setup struct {
	Strategy Strategy
	Servers  []string // their names
	Rate     int      // the requests a second that each can serve
	Workload ycsb.Workload
}

// A Trial is a cluster under load. Call Begin once, and Close at the end.
type Trial struct {
	*Cluster
	Balancer *balancer.Balancer

	setup  Setup
	remote balancer.Remote
	served []atomic.Uint64
	moves  atomic.Uint64

	loaded, began time.Time
	stopLoad      context.CancelFunc
	loads         errgroup.Group
}

// Prepare returns a trial whose keys are in place.
func Prepare(ctx context.Context, setup Setup) (*Trial, error) {
	t := &Trial{setup: setup, served: make([]atomic.Uint64, len(setup.Servers)), stopLoad: func() {}}
	t.Balancer = balancer.Start(balancer.Options{Dynamic: setup.Strategy == Dynamic})
	options := shardcontroller.Options{Around: rpc.Chain(countMoves(&t.moves), t.Balancer.Middleware)}
	if setup.Strategy == Ring {
		options.Placement = "hash"
	}
	var err error
	if t.Cluster, err = StartCluster(ctx, options); err != nil {
		t.Balancer.Close()
		return nil, err
	}
	t.remote = balancer.Remote{Pool: rpc.NewPool(nil), Controller: protocol.Group{Members: t.Controller}}
	if err := t.arrange(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// arrange stores every key on the first server, and then brings in the others.
func (t *Trial) arrange(ctx context.Context) error {
	if err := t.addServer(ctx, 0); err != nil {
		return err
	}
	if err := t.storeKeys(ctx); err != nil {
		return err
	}
	if err := t.pause(ctx, true); err != nil { // or each would get its share as it joined
		return err
	}
	for i := 1; i < len(t.served); i++ {
		if err := t.addServer(ctx, i); err != nil {
			return err
		}
	}
	if err := t.spread(ctx); err != nil {
		return err
	}
	return t.Client.Wait(ctx)
}

func (t *Trial) addServer(ctx context.Context, i int) error {
	return t.AddServer(ctx, server.Options{Group: t.setup.Servers[i], Around: serveAt(t.setup.Rate, &t.served[i])})
}

func (t *Trial) storeKeys(ctx context.Context) error {
	runner, err := ycsb.New(t.Client, t.setup.Workload)
	if err != nil {
		return err
	}
	if t.setup.Strategy != Ring {
		if err := t.Client.Balance(ctx); err != nil {
			return err
		}
	}
	err = runner.Load(ctx)
	t.loaded = time.Now()
	return err
}

func (t *Trial) spread(ctx context.Context) error {
	switch t.setup.Strategy {
	case Static:
		return t.Client.Balance(ctx)
	case ByKeys:
		return t.remote.BalanceByKeys(ctx)
	}
	return nil
}

func (t *Trial) pause(ctx context.Context, paused bool) error {
	if t.setup.Strategy != Dynamic {
		return nil
	}
	return t.remote.Pause(ctx, paused)
}

// Begin starts the clock, the load and the balancer, in that order.
func (t *Trial) Begin(ctx context.Context) error {
	if t.setup.Strategy == Dynamic {
		// Storing the keys was load too, and the balancer must not go by it.
		if err := SleepUntil(ctx, t.loaded.Add(load.Window)); err != nil {
			return err
		}
	}
	t.began = time.Now()
	if err := t.startLoad(ctx); err != nil {
		return err
	}
	return t.pause(ctx, false)
}

// Shift makes other keys the popular ones: those of the next seed.
func (t *Trial) Shift(ctx context.Context) error {
	t.setup.Workload.Seed++
	return t.startLoad(ctx)
}

func (t *Trial) startLoad(ctx context.Context) error {
	runner, err := ycsb.New(t.Client, t.setup.Workload)
	if err != nil {
		return err
	}
	t.stopLoad()
	ctx, t.stopLoad = context.WithCancel(ctx)
	t.loads.Go(func() error {
		if result := runner.Run(ctx, math.MaxInt64); result.Failed > 0 {
			return fmt.Errorf("%d requests failed, the first with: %w", result.Failed, result.FirstFailure)
		}
		return nil
	})
	return nil
}

// Began returns when the clock started.
func (t *Trial) Began() time.Time { return t.began }

// Counts returns the running totals. They include the preparation, so take the
// difference of two.
func (t *Trial) Counts() Counts {
	counts := Counts{Length: time.Since(t.began), Moves: t.moves.Load()}
	for i := range t.served {
		counts.Served = append(counts.Served, t.served[i].Load())
	}
	return counts
}

// Close stops the trial. It fails if any request failed or got a wrong answer.
func (t *Trial) Close() error {
	t.stopLoad()
	failed := t.loads.Wait()
	t.Balancer.Close()
	t.remote.Pool.Close()
	return errors.Join(failed, t.Cluster.Close())
}

// SleepUntil returns at the given time, or with an error when ctx ends.
func SleepUntil(ctx context.Context, at time.Time) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(at)):
	}
	return ctx.Err()
}
