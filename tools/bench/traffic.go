package main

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

// rememberedWrites is how many of each caller's last writes are read back.
const rememberedWrites = 4

// A traffic is callers who choose keys uniformly, each from a seed of its own.
type traffic struct {
	callers int
	batch   int           // keys in a call; 0 for Get and Put
	writes  float64       // the fraction of calls
	every   time.Duration // between one caller's calls; 0 for no pause
}

// steady is 8,000 calls a second, so that both sides bear the same load.
var steady = traffic{callers: 16, writes: 0.5, every: 2 * time.Millisecond}

// during sends the traffic until event returns.
func (t traffic) during(s store, keys keyset, mark stamp, seed uint64, event func() error) (figures, error) {
	callers := make([]*caller, t.callers)
	for i := range callers {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		callers[i] = &caller{traffic: t, store: s, keyset: keys, stamp: mark, random: random, latencies: newHistogram()}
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
		err = cmp.Or(err, mark.verify(s, c.written[:min(c.writeCount, rememberedWrites)]))
	}
	calls := float64(all.TotalCount()) / took.Seconds()
	return figures{
		callRate: calls, keyRate: calls * float64(max(t.batch, 1)),
		p99: milliseconds(time.Duration(all.ValueAtPercentile(99))), slowestCall: milliseconds(time.Duration(all.Max())),
	}, err
}

// newHistogram is good to 1%, and small enough for each caller to have one.
func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(time.Hour), 2) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

type caller struct {
	traffic
	store     store
	keyset    keyset
	stamp     stamp
	random    *rand.Rand
	latencies *hdrhistogram.Histogram

	keys, values []string // of the call under way
	written      [rememberedWrites]string
	writeCount   int
}

func (c *caller) callUntil(stopped *atomic.Bool) error {
	ticks := time.Tick(c.every) // nil for no pause
	for {
		if ticks != nil {
			<-ticks
		}
		c.keys = c.keys[:0]
		for range max(c.batch, 1) {
			c.keys = append(c.keys, c.keyset.key(c.random.IntN(c.keyset.count)))
		}
		call := c.read
		if c.random.Float64() < c.writes {
			call, c.values = c.write, c.stamp.values(c.keys, c.values)
		}
		began := time.Now()
		if err := cmp.Or(call(), c.latencies.RecordValue(int64(time.Since(began)))); err != nil || stopped.Load() {
			return err
		}
	}
}

func (c *caller) read() error {
	if c.batch == 0 {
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
	if c.batch == 0 {
		return c.store.Put(context.Background(), c.keys[0], c.values[0])
	}
	return c.store.MultiPut(context.Background(), c.keys, c.values)
}
