package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/course/experiment"
	"shardkv/internal/ctl/ycsb"
)

// invent returns a dynamic run of full servers, but for what happens in each second.
func invent(happen func(second int, c *experiment.Counts)) []*run {
	r := &run{load: ycsb.Zipfian, strategy: experiment.Dynamic, counts: []experiment.Counts{{Served: make([]uint64, servers)}}}
	for second := range settledAt + steadyFor {
		c := experiment.Counts{Length: time.Second, Served: slices.Repeat([]uint64{serverRate}, servers)}
		happen(second, &c)
		sofar := r.counts[second]
		for i := range c.Served {
			c.Served[i] += sofar.Served[i]
		}
		c.Length, c.Moves = c.Length+sofar.Length, c.Moves+sofar.Moves
		r.counts = append(r.counts, c)
	}
	return []*run{r}
}

func TestEachTargetIsJudgedInItsOwnSeconds(t *testing.T) {
	for bad, want := range map[int][]string{
		7:  nil,
		9:  {"under zipfian load the busiest server had 1.78 times the mean at 10 s"},
		10: {"under zipfian load throughput was 82.5% from 10 s"},
		15: nil,
		23: {"under zipfian load the busiest server had 1.78 times the mean at 25 s"},
		29: {"under zipfian load throughput was 82.5% from 25 s"},
		89: {"under zipfian load 2 moves began after 30 s"},
	} {
		assert.Equal(t, want, misses(invent(func(second int, c *experiment.Counts) {
			if second == bad {
				clear(c.Served[1:])
				c.Moves = 2
			}
		})), "second %d", bad)
	}
}

func TestTheTableAndThePlotShowARun(t *testing.T) {
	runs := invent(func(_ int, c *experiment.Counts) { clear(c.Served[servers/2:]) })
	assert.Regexp(t, `zipfian +\| dynamic +\| +2.00 \| +2.00 \| +50.0% \| +50.0% \| +0 \|`, table(runs))

	file := filepath.Join(t.TempDir(), "plot.svg")
	require.NoError(t, drawPlot(runs, file))
	svg, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(svg), ">dynamic\u00a0<")
}
