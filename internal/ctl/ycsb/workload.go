// Package ycsb loads a cluster with the core workloads of the Yahoo! Cloud
// Serving Benchmark, and measures how it answers.
//
// A Workload says what to send. New makes a Runner of it, which is told to Load
// the keys once and then to Run as often as needed.
//
// It works in a testing/synctest bubble, provided that time can pass there:
// either the store takes time to answer, or the Workload has a Rate.
package ycsb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"shardkv/common"
)

// The limits of a Workload.
const (
	MaxKeys    = 10_000_000
	MaxCallers = 10_000
	// maxPrefixBytes leaves room in a key for its number.
	maxPrefixBytes = common.MaxKeyBytes - 32
)

// An Operation is one kind of request.
type Operation string

// The operations.
const (
	Read            Operation = "read"
	Update          Operation = "update"
	Insert          Operation = "insert" // of a new key after the last
	Scan            Operation = "scan"   // of 1 to 100 keys
	ReadModifyWrite Operation = "read-modify-write"
)

// A Mix is one of YCSB's workloads, "A" to "F".
type Mix string

// A blend is two operations, and how often it is the first.
type blend struct {
	usual Operation
	share float64
	other Operation
}

var blends = map[Mix]blend{
	"A": {Read, 0.5, Update},
	"B": {Read, 0.95, Update},
	"C": {Read, 1, Read},
	"D": {Read, 0.95, Insert},
	"E": {Scan, 0.95, Insert},
	"F": {Read, 0.5, ReadModifyWrite},
}

// Distribution returns the one that YCSB pairs with the mix.
func (m Mix) Distribution() Distribution {
	if m == "D" {
		return Ascending
	}
	return Zipfian
}

// A Distribution says which keys are popular.
type Distribution string

// The distributions.
const (
	// Uniform has no favourites.
	Uniform Distribution = "uniform"
	// Zipfian has exponent 0.99, with the popular keys scattered among the rest.
	// The hottest of 100,000 takes 7.8% of the requests.
	Zipfian Distribution = "zipfian"
	// HotPrefix sends 90% of the requests to 2% of the keys, which are neighbours.
	HotPrefix Distribution = "hot-prefix"
	// Shifting is HotPrefix with a hot spot that jumps every ShiftEvery.
	Shifting Distribution = "shifting"
	// Ascending is a log: each update is an insert, and the newest keys are read most.
	Ascending Distribution = "ascending"
)

var distributions = []Distribution{Uniform, Zipfian, HotPrefix, Shifting, Ascending}

// A Workload describes the keys and the requests. Start from Default.
type Workload struct {
	Mix          Mix           `json:"mix"`
	Distribution Distribution  `json:"distribution"`
	ShiftEvery   time.Duration `json:"-"`
	Prefix       string        `json:"prefix"`
	Keys         int           `json:"keys"`
	ValueBytes   int           `json:"value_bytes"`
	Callers      int           `json:"callers"`
	// Rate is the operations a second of all callers together. With zero, each
	// sends its next as soon as it has an answer.
	Rate int `json:"rate"`
	// Seed fixes the popular keys, and each caller's sequence of choices.
	Seed uint64 `json:"seed"`
}

// Default returns mix B on 100,000 Zipfian keys, user:000000 to user:099999.
func Default() Workload {
	return Workload{
		Mix: "B", Distribution: Zipfian, ShiftEvery: 20 * time.Second,
		Prefix: "user:", Keys: 100_000, ValueBytes: 100, Callers: 64, Seed: 1,
	}
}

// Check says what is wrong with the workload, if anything.
func (w Workload) Check() error {
	_, knownMix := blends[w.Mix]
	switch {
	case !knownMix:
		return fmt.Errorf("there is no mix %.40q; choose from A to F", w.Mix)
	case !slices.Contains(distributions, w.Distribution):
		return fmt.Errorf("there is no distribution %.40q; choose from %s", w.Distribution, distributions)
	case w.Distribution == Shifting && w.ShiftEvery <= 0:
		return errors.New("the time between shifts must be above zero")
	case len(w.Prefix) > maxPrefixBytes:
		return fmt.Errorf("the prefix must be at most %d bytes", maxPrefixBytes)
	case w.Keys < 1 || w.Keys > MaxKeys:
		return fmt.Errorf("the number of keys must be from 1 to %d", MaxKeys)
	case w.ValueBytes < 0 || w.ValueBytes > common.MaxValueBytes:
		return fmt.Errorf("a value must be from 0 to %d bytes", common.MaxValueBytes)
	case w.Callers < 1 || w.Callers > MaxCallers:
		return fmt.Errorf("the number of callers must be from 1 to %d", MaxCallers)
	case w.Rate < 0:
		return errors.New("the rate must not be negative")
	}
	return nil
}
