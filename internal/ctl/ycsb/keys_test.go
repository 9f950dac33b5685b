package ycsb

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const draws = 50_000

// popularity returns each key's fraction of many choices.
func popularity(c *chooser, elapsed time.Duration) []float64 {
	random, fractions := rand.New(rand.NewPCG(1, 2)), make([]float64, c.Keys)
	for range draws {
		fractions[c.choose(random, elapsed)] += 1.0 / draws
	}
	return fractions
}

// hottestRun returns which fiftieth of the keys is chosen most, and how often.
func hottestRun(fractions []float64) (int, float64) {
	runs := make([]float64, 50)
	for n, fraction := range fractions {
		runs[n*50/len(fractions)] += fraction
	}
	return slices.Index(runs, slices.Max(runs)), slices.Max(runs)
}

func TestDistributions(t *testing.T) {
	of := func(distribution Distribution) *chooser {
		w := Default()
		w.Distribution = distribution
		return newChooser(w)
	}

	_, share := hottestRun(popularity(of(Uniform), 0))
	assert.InDelta(t, 0.02, share, 0.004)

	zipfian := popularity(of(Zipfian), 0)
	assert.InDelta(t, 0.078, slices.Max(zipfian), 0.005)
	_, share = hottestRun(zipfian)
	assert.Less(t, share, 0.2, "the popular keys are scattered")

	assert.InDelta(t, 0.078, popularity(of(Ascending), 0)[99_999], 0.005)

	first, share := hottestRun(popularity(of(HotPrefix), 0))
	assert.InDelta(t, 0.9, share, 0.01)
	later, _ := hottestRun(popularity(of(HotPrefix), time.Minute))
	assert.Equal(t, first, later)

	before, _ := hottestRun(popularity(of(Shifting), 19*time.Second))
	after, share := hottestRun(popularity(of(Shifting), 20*time.Second))
	assert.Equal(t, first, before)
	assert.NotEqual(t, before, after)
	assert.InDelta(t, 0.9, share, 0.01)
}

func TestKeysSortAsTheirNumbersDo(t *testing.T) {
	var keys []string
	for _, n := range []int{0, 123, 999_999, 1_000_000, 9_999_999, 10_000_000} {
		keys = append(keys, Default().Key(n))
	}
	assert.Equal(t, "user:000123", keys[1])
	assert.IsIncreasing(t, keys)
}
