// Package load measures where a server's requests fall and where its keys lie,
// and boils both down to a report that is small enough to ride on a poll.
package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	// Window is how long a request counts for. Its weight falls by e in each fading.
	Window = 4 * time.Second
	fading = 2 * time.Second

	// Samples are kept in batches. Whatever the rate, a batch has about this many.
	batchSamples  = 96
	shortestBatch = 200 * time.Millisecond
)

// A Meter samples requests. It is safe for concurrent use.
type Meter struct {
	skip atomic.Int64 // keys still to pass before the next sample

	mu       sync.Mutex
	gap      int64 // what skip was last set to
	stride   int64 // the mean gap
	open     batch
	closed   []batch // oldest first
	reported protocol.Load
}

type batch struct {
	from, to time.Time
	samples  []sample
}

// A sample stands for weight requests. Its key becomes a position when its batch closes.
type sample struct {
	key    string
	weight float64
}

// Reset forgets everything, and starts measuring from now.
func (m *Meter) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open, m.closed, m.reported, m.stride = batch{from: time.Now()}, nil, protocol.Load{}, 1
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
	for range picks {
		m.open.samples = append(m.open.samples, sample{keys[rand.IntN(len(keys))], float64(passed) / float64(picks)})
	}
	if len(m.open.samples) >= 2*batchSamples {
		m.open.thin()
		m.stride *= 2
	}
}

// restartGap returns how many keys have passed since it was last called. Gaps
// vary, so that callers who go round in a cycle are sampled fairly.
func (m *Meter) restartGap() (passed int64) {
	next := 1 + rand.Int64N(2*m.stride-1)
	passed, m.gap = m.gap-m.skip.Swap(next), next
	return passed
}

// thin keeps one sample of each pair, with the weight of both.
func (b *batch) thin() {
	kept := b.samples[:0]
	for pair := range slices.Chunk(b.samples, 2) {
		first, last := pair[0], pair[len(pair)-1]
		if len(pair) == 2 {
			if first.weight += last.weight; rand.Float64()*first.weight < last.weight {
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
	now := time.Now()
	m.mu.Lock()
	if now.Sub(m.open.from) < shortestBatch || m.stride == 0 {
		defer m.mu.Unlock()
		return m.reported
	}
	rate := m.closeBatch(now, placement)
	batches := slices.Clone(m.closed)
	m.mu.Unlock() // Requests do not wait for the sorting.

	report := protocol.Load{Rate: thousandths(rate), Requests: cutTraffic(rates(batches, now), held)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reported = report
	return report
}

// closeBatch returns the batch's rate, and picks the stride that suits it.
func (m *Meter) closeBatch(now time.Time, placement keyspace.Placement) float64 {
	b, total := m.open, 0.0
	for i, s := range b.samples {
		b.samples[i].key = keyspace.Position(placement.Place(s.key))
		total += s.weight
	}
	m.stride = max(1, int64(total)/batchSamples)
	if unsampled := float64(m.restartGap()); len(b.samples) > 0 {
		b.samples[len(b.samples)-1].weight += unsampled
		total += unsampled
	}
	b.to, m.open = now, batch{from: now}
	m.closed = append(slices.DeleteFunc(m.closed, func(old batch) bool { return now.Sub(old.to) >= Window }), b)
	return total / now.Sub(b.from).Seconds()
}

// rates returns each sampled position once, in order, with its decayed rate.
func rates(batches []batch, now time.Time) []sample {
	seconds, weights := 0.0, map[string]float64{}
	for _, b := range batches {
		decay := math.Exp(-now.Sub(b.to).Seconds() / fading.Seconds())
		seconds += decay * b.to.Sub(b.from).Seconds()
		for _, s := range b.samples {
			weights[s.key] += decay * s.weight
		}
	}
	all := make([]sample, 0, len(weights))
	for position, weight := range weights {
		all = append(all, sample{position, weight / seconds})
	}
	slices.SortFunc(all, func(a, b sample) int { return strings.Compare(a.key, b.key) })
	return all
}

func thousandths(rate float64) uint64 { return uint64(math.Round(1000 * rate)) }
