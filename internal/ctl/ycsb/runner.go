package ycsb

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/client"
)

const (
	loadBatchKeys  = 1000
	loadBatchBytes = 1 << 20
	removers       = 64
)

// A Store is either of package client's clients.
type Store interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	Delete(ctx context.Context, key string) (string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	ScanPage(ctx context.Context, request client.PageRequest) (client.Page, error)
}

// A Runner sends one workload to one store. Call one method at a time.
type Runner struct {
	workload Workload
	store    Store
	keys     *chooser
	callers  []*caller
	loaded   int           // keys that Load has tried to write
	elapsed  time.Duration // in earlier runs
}

// New returns a runner, or what Check finds.
func New(store Store, w Workload) (*Runner, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	r := &Runner{workload: w, store: store, keys: newChooser(w)}
	for i := range w.Callers {
		r.callers = append(r.callers, &caller{Runner: r, random: rand.New(rand.NewPCG(w.Seed, uint64(i)))})
	}
	return r, nil
}

// Load writes the workload's keys.
func (r *Runner) Load(ctx context.Context) error {
	w := r.workload
	batch := max(1, min(loadBatchKeys, loadBatchBytes/(len(w.Key(0))+w.ValueBytes)))
	for r.loaded = 0; r.loaded < w.Keys; {
		var keys, values []string
		for ; r.loaded < w.Keys && len(keys) < batch; r.loaded++ {
			key := w.Key(r.loaded)
			keys, values = append(keys, key), append(values, w.value(key))
		}
		if err := r.store.MultiPut(ctx, keys, values); err != nil {
			return err
		}
	}
	return nil
}

// Run sends requests for the given time, and waits for the last answers. If ctx
// ends first, it returns what it has measured. Each run goes on where the last
// stopped, so many short ones make a time series.
func (r *Runner) Run(ctx context.Context, length time.Duration) Result {
	began, tally := time.Now(), newTally()
	var callers sync.WaitGroup
	for i, c := range r.callers {
		callers.Go(func() {
			for turn := i; ; turn += len(r.callers) {
				due, ok := r.awaitTurn(ctx, began, length, turn)
				if !ok {
					return
				}
				operation, err := c.operate(ctx, r.elapsed+due.Sub(began))
				if err == nil || ctx.Err() == nil {
					tally.record(operation, time.Since(due), err)
				}
			}
		})
	}
	callers.Wait()
	sleep(ctx, length-time.Since(began)) // at a low rate, the last turn comes early
	took := time.Since(began)
	r.elapsed += took
	return tally.result(took)
}

// awaitTurn returns the time from which a request's latency counts. At a fixed
// rate that is when it was due, or a stall would hide the requests that it put off.
func (r *Runner) awaitTurn(ctx context.Context, began time.Time, length time.Duration, turn int) (due time.Time, ok bool) {
	now := time.Now()
	if ctx.Err() != nil || now.Sub(began) >= length {
		return now, false
	}
	if r.workload.Rate == 0 {
		return now, true
	}
	offset := time.Duration(float64(turn) * float64(time.Second) / float64(r.workload.Rate))
	if offset >= length {
		return now, false
	}
	due = began.Add(offset)
	if due.Before(now) {
		return due, true
	}
	sleep(ctx, due.Sub(now))
	return time.Now(), ctx.Err() == nil // a late timer is not the store's doing
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// Remove deletes every key that Load and Run may have written.
func (r *Runner) Remove(ctx context.Context) error {
	count := r.loaded
	if count == r.workload.Keys {
		count = r.keys.tail.next
	}
	group, ctx := errgroup.WithContext(ctx)
	for first := range removers {
		group.Go(func() error {
			for n := first; n < count; n += removers {
				_, err := r.store.Delete(ctx, r.workload.Key(n))
				if err != nil && !errors.Is(err, client.ErrNotFound) && !errors.Is(err, client.ErrNoOwner) {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
