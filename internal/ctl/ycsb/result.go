package ycsb

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"shardkv/client"
)

const (
	longestLatency    = time.Hour
	significantDigits = 3
)

// A Result is what one run measured. Only Failed counts operations that failed.
type Result struct {
	Seconds      float64   `json:"seconds"`
	Operations   int64     `json:"operations"`
	PerSecond    float64   `json:"operations_per_second"`
	Latencies    []Latency `json:"latencies"` // in order of name
	Failed       int64     `json:"failed"`    // with an error or a wrong answer
	FirstFailure error     `json:"-"`
}

// Latency is how long one kind of operation took, in milliseconds.
type Latency struct {
	Operation Operation `json:"operation"`
	Count     int64     `json:"count"`
	P50       float64   `json:"p50_ms"`
	P95       float64   `json:"p95_ms"`
	P99       float64   `json:"p99_ms"`
	P999      float64   `json:"p99_9_ms"`
	Max       float64   `json:"max_ms"`
}

type tally struct {
	mu           sync.Mutex
	histograms   map[Operation]*hdrhistogram.Histogram
	failed       int64
	firstFailure error
}

func newTally() *tally {
	return &tally{histograms: map[Operation]*hdrhistogram.Histogram{}}
}

func (t *tally) record(operation Operation, took time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.failed++
		t.firstFailure = cmp.Or(t.firstFailure, err)
		return
	}
	if t.histograms[operation] == nil {
		t.histograms[operation] = hdrhistogram.New(1, int64(longestLatency), significantDigits)
	}
	_ = t.histograms[operation].RecordValue(int64(min(took, longestLatency))) // fails only out of range
}

func (t *tally) result(took time.Duration) Result {
	result := Result{Seconds: took.Seconds(), Latencies: []Latency{}, Failed: t.failed, FirstFailure: t.firstFailure}
	for _, operation := range slices.Sorted(maps.Keys(t.histograms)) {
		histogram := t.histograms[operation]
		at := func(percentile float64) float64 {
			return float64(histogram.ValueAtPercentile(percentile)) / float64(time.Millisecond)
		}
		result.Operations += histogram.TotalCount()
		result.Latencies = append(result.Latencies, Latency{operation, histogram.TotalCount(), at(50), at(95), at(99), at(99.9), at(100)})
	}
	if took > 0 {
		result.PerSecond = float64(result.Operations) / result.Seconds
	}
	return result
}

// A Share is one server's part of the requests.
type Share struct {
	Server   string  `json:"name"`
	Requests uint64  `json:"requests"`
	Fraction float64 `json:"share"` // from 0 to 1
}

// Shares divides up the requests that were served between two statuses. A status
// is as old as each server's last poll.
func Shares(before, after client.Status) []Share {
	earlier := map[string]uint64{}
	for _, server := range before.Servers {
		earlier[server.Name] = server.Requests
	}
	shares, total := make([]Share, len(after.Servers)), uint64(0)
	for i, server := range after.Servers {
		shares[i] = Share{Server: server.Name, Requests: server.Requests}
		if server.Requests >= earlier[server.Name] { // or it has restarted, and counts afresh
			shares[i].Requests -= earlier[server.Name]
		}
		total += shares[i].Requests
	}
	for i := range shares {
		shares[i].Fraction = float64(shares[i].Requests) / float64(max(total, 1))
	}
	return shares
}

// Imbalance is the busiest server's requests over the mean: 1 for a perfect split.
func Imbalance(shares []Share) float64 {
	busiest := 0.0
	for _, share := range shares {
		busiest = max(busiest, share.Fraction)
	}
	return busiest * float64(len(shares))
}
