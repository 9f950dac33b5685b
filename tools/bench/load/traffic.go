// Package load makes the benchmark's calls, checks the answers and times them.
// It imports nothing of shardkv, so it can be built with any version's client.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"
)

// WarmUpsPerRound makes the warm-up a fifth of the time that is measured.
const WarmUpsPerRound = 5

// rememberedWrites is how many of each caller's last writes are read back.
const rememberedWrites = 4

// A Store is a connected client, safe for concurrent use. A missing key is an error.
type Store interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	MultiGet(ctx context.Context, keys []string) ([]string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	Close() error
}

// A Traffic is callers who choose keys uniformly, each from a seed of its own.
type Traffic struct {
	Callers int
	Batch   int           // keys in a call; 0 for Get and Put
	Writes  float64       // the fraction of calls
	Every   time.Duration // between one caller's calls; 0 for no pause
	// ClientEach says that no two callers share a client, so that none can batch their calls.
	ClientEach bool
}

// A Job is traffic on some keys.
type Job struct {
	Traffic Traffic
	Keys    Keyset
	Stamp   Stamp
	Seed    uint64
}

// A Result is what the callers of a job measured.
type Result struct {
	CallRate, KeyRate float64 // in a second
	P99, Slowest      time.Duration
}

// A Round is a warm-up and then a job that is measured, on the same clients.
type Round struct {
	WarmUp, Measured Job
	Length           time.Duration // of the job that is measured
}

// Run returns the result of the job that is measured.
func (r Round) Run(clients ...Store) (Result, error) {
	if _, err := r.WarmUp.through(clients, Sleep(r.Length/WarmUpsPerRound)); err != nil {
		return Result{}, err
	}
	return r.Measured.through(clients, Sleep(r.Length))
}

// Sleep returns an event that only takes time.
func Sleep(length time.Duration) func() error {
	return func() error {
		time.Sleep(length)
		return nil
	}
}

// During sends the job's traffic until event returns.
func (j Job) During(s Store, event func() error) (Result, error) {
	return j.through([]Store{s}, event)
}

// through deals the clients out to the callers.
func (j Job) through(clients []Store, event func() error) (Result, error) {
	callers := make([]*caller, j.Traffic.Callers)
	for i := range callers {
		random := rand.New(rand.NewPCG(j.Seed, uint64(i)))
		callers[i] = &caller{Job: j, store: clients[i%len(clients)], random: random, latencies: newHistogram()}
	}
	var stopped atomic.Bool
	var calling errgroup.Group
	began := time.Now()
	for _, c := range callers {
		calling.Go(func() error { return c.callUntil(&stopped) })
	}
	err := event()
	stopped.Store(true)
	err = cmp.Or(calling.Wait(), err)
	took := time.Since(began)

	all := newHistogram()
	for _, c := range callers {
		all.Merge(c.latencies)
		err = cmp.Or(err, j.Stamp.Verify(c.store, c.written[:min(c.writeCount, rememberedWrites)]))
	}
	calls := float64(all.TotalCount()) / took.Seconds()
	return Result{
		CallRate: calls, KeyRate: calls * float64(max(j.Traffic.Batch, 1)),
		P99: time.Duration(all.ValueAtPercentile(99)), Slowest: time.Duration(all.Max()),
	}, err
}

// newHistogram is good to 1%, and small enough for each caller to have one.
func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(time.Hour), 2) }

type caller struct {
	Job
	store     Store
	random    *rand.Rand
	latencies *hdrhistogram.Histogram

	keys, values []string // of the call under way
	written      [rememberedWrites]string
	writeCount   int
}

func (c *caller) callUntil(stopped *atomic.Bool) error {
	ticks := time.Tick(c.Traffic.Every) // nil for no pause
	for {
		if ticks != nil {
			<-ticks
		}
		c.keys = c.keys[:0]
		for range max(c.Traffic.Batch, 1) {
			c.keys = append(c.keys, c.Keys.Key(c.random.IntN(c.Keys.Count)))
		}
		call := c.read
		if c.random.Float64() < c.Traffic.Writes {
			call, c.values = c.write, c.Stamp.values(c.keys, c.values)
		}
		began := time.Now()
		if err := cmp.Or(call(), c.latencies.RecordValue(int64(time.Since(began)))); err != nil || stopped.Load() {
			return err
		}
	}
}

func (c *caller) read() error {
	if c.Traffic.Batch == 0 {
		value, err := c.store.Get(context.Background(), c.keys[0])
		return cmp.Or(err, checkValue(c.keys[0], value))
	}
	values, err := c.store.MultiGet(context.Background(), c.keys)
	if err == nil && len(values) != len(c.keys) {
		return fmt.Errorf("%d values came for %d keys", len(values), len(c.keys))
	}
	for i := 0; i < len(values) && err == nil; i++ {
		err = checkValue(c.keys[i], values[i])
	}
	return err
}

func (c *caller) write() error {
	c.written[c.writeCount%rememberedWrites] = c.keys[c.writeCount%len(c.keys)]
	c.writeCount++
	if c.Traffic.Batch == 0 {
		return c.store.Put(context.Background(), c.keys[0], c.values[0])
	}
	return c.store.MultiPut(context.Background(), c.keys, c.values)
}
