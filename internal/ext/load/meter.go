// Package load measures where a server's requests fall and where its keys lie,
// and boils both down to a report that is small enough to ride on a poll.
package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	// Samples are kept in batches. Whatever the rate, a batch has about this many.
	batchSamples  = 96
	shortestBatch = 200 * time.Millisecond
)

// A Meter samples requests. It is safe for concurrent use.
type Meter struct {
	skip atomic.Int64 // keys still to pass before the next sample

	mu     sync.Mutex
	random *rand.Rand
	gap    int64 // what skip was last set to
	stride int64 // the mean gap
	open   batch

	reporting sync.Mutex // apart from mu, so that no request waits for a report
	window    window
	reported  protocol.Load
}

type batch struct {
	from    time.Time
	samples []sample
}

// A sample stands for weight requests for a key.
type sample struct {
	key    string
	weight float64
}

// Reset forgets everything, and starts measuring from now.
func (m *Meter) Reset() {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window, m.reported = window{}, protocol.Load{}
	m.open, m.stride, m.random = batch{from: time.Now()}, 1, rand.New(rand.NewPCG(1, 1))
	m.restartGap()
}

// Note counts a request for keys. Nearly always that costs one atomic addition.
func (m *Meter) Note(keys []string) {
	if m.skip.Add(-int64(len(keys))) > 0 || len(keys) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stride == 0 {
		m.skip.Store(math.MaxInt64) // Nobody has asked for reports.
	}
	if m.skip.Load() > 0 {
		return
	}
	passed := m.restartGap()
	// One key of a large batch must not pass for a hot one.
	picks := max(1, min(passed/m.stride, int64(len(keys)), batchSamples))
	for i := range picks {
		key := keys[(i*int64(len(keys))+m.random.Int64N(int64(len(keys))))/picks]
		m.open.samples = append(m.open.samples, sample{key, float64(passed) / float64(picks)})
	}
	if len(m.open.samples) >= 2*batchSamples {
		m.open.thin(m.random)
		m.stride *= 2
	}
}

// restartGap returns how many keys have passed since it was last called. Gaps
// vary, so that callers who go round in a cycle are sampled fairly.
func (m *Meter) restartGap() (passed int64) {
	next := 1 + m.random.Int64N(2*m.stride-1)
	passed, m.gap = m.gap-m.skip.Swap(next), next
	return passed
}

// thin keeps one sample of each pair, with the weight of both.
func (b *batch) thin(random *rand.Rand) {
	kept := b.samples[:0]
	for pair := range slices.Chunk(b.samples, 2) {
		first, last := pair[0], pair[len(pair)-1]
		if len(pair) == 2 {
			first.weight += last.weight
			if random.Float64()*first.weight < last.weight {
				first.key = last.key
			}
		}
		kept = append(kept, first)
	}
	b.samples = kept
}

// Report returns the request rates of a server that holds the given spans. It
// includes spans that the server has just given away, so the reports of all
// servers add up to the truth at every stage of a move.
func (m *Meter) Report(placement keyspace.Placement, held []keyspace.Span) protocol.Load {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	now := time.Now()
	if b, total, closed := m.closeBatch(now); closed {
		for i, s := range b.samples {
			b.samples[i].key = keyspace.Position(placement.Place(s.key))
		}
		m.window.add(b, now)
		m.reported = protocol.Load{Rate: thousandths(total / now.Sub(b.from).Seconds()), Requests: cutTraffic(m.window.rates(now), held)}
	}
	return m.reported
}

// closeBatch begins a new batch, with the stride that would have suited the last.
func (m *Meter) closeBatch(now time.Time) (b batch, total float64, closed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.open.from) < shortestBatch || m.stride == 0 {
		return b, 0, false
	}
	b, m.open = m.open, batch{from: now}
	for _, s := range b.samples {
		total += s.weight
	}
	m.stride = max(1, int64(total)/batchSamples)
	if unsampled := float64(m.restartGap()); len(b.samples) > 0 {
		b.samples[len(b.samples)-1].weight += unsampled
		total += unsampled
	}
	return b, total, true
}

func thousandths(rate float64) uint64 { return uint64(math.Round(1000 * rate)) }
