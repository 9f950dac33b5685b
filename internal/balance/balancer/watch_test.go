//go:build !race

package balancer

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
)

func TestEvensOutFollowsAShiftAndThenRests(t *testing.T) {
	for name, c := range map[string]struct {
		placement     keyspace.Placement
		first, second traffic
	}{
		"hot prefix":         {keyspace.ByRange, hotPrefix(10_000), hotPrefix(70_000)},
		"zipfian, clustered": {keyspace.ByRange, zipfian(0, 1), zipfian(50_000, 1)},
		"zipfian, scattered": {keyspace.ByRange, zipfian(0, 7919), zipfian(123, 4999)},
		"zipfian, on a ring": {keyspace.ByHash, zipfian(0, 1), zipfian(50_000, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 8, c.placement, func(t *testing.T, s *simulation) {
				s.store(hundredBytes)
				s.run(10*time.Second, c.first)
				assert.Less(t, s.busiest(c.first), 1.15)
				s.run(10*time.Second, c.second)
				assert.Less(t, s.busiest(c.second), 1.15)
				s.run(5*time.Second, c.second)
				assert.Zero(t, s.movesIn(time.Minute, c.second))
				assert.Less(t, s.largest(), 1.25)
			})
		})
	}
}

// evenly gives each of four servers a quarter of the keys.
func (s *simulation) evenly() {
	for i, server := range s.cluster.Servers {
		s.cluster.Owners.Set(keyspace.Span{Start: keyspace.Position(user(i * simulatedKeys / 4))}, server)
	}
	s.cluster.Holders = s.cluster.Owners.Clone()
}

func TestLoadThatFluctuatesAroundAnEvenMeanMovesNothing(t *testing.T) {
	for period, swing := range map[time.Duration]float64{time.Second: 0.9, 4 * time.Second: 0.6, 10 * time.Second: 0.3} {
		simulate(t, 4, keyspace.ByRange, func(t *testing.T, s *simulation) {
			s.evenly()
			assert.Zero(t, s.movesIn(time.Minute, func(random *rand.Rand, elapsed time.Duration) string {
				for {
					n := random.IntN(simulatedKeys)
					phase := elapsed.Seconds()/period.Seconds() + float64(4*n/simulatedKeys)/4
					if 2*random.Float64() < 1+swing*math.Sin(2*math.Pi*phase) {
						return user(n)
					}
				}
			}), "with a period of %v", period)
		})
	}
}

func TestAPassingSpikeMovesNothing(t *testing.T) {
	simulate(t, 4, keyspace.ByRange, func(t *testing.T, s *simulation) {
		s.evenly()
		for range 3 {
			s.run(5*time.Second, uniform)
			s.run(1500*time.Millisecond, hotPrefix(0))
		}
		assert.Empty(t, s.steps)
	})
}

func TestOneHotKeyIsIsolatedOnceAndNeverMoved(t *testing.T) {
	simulate(t, 4, keyspace.ByRange, func(t *testing.T, s *simulation) {
		s.evenly()
		hot := user(30_000)
		pick := func(random *rand.Rand, _ time.Duration) string {
			if random.IntN(10) < 7 {
				return hot
			}
			return uniform(random, 0)
		}
		s.run(10*time.Second, pick)
		assert.InDelta(t, 0.7*4, s.shares(pick)["s1"], 0.1, "the key's server does little else")
		assert.Zero(t, s.movesIn(time.Minute, pick))

		concerned := slices.DeleteFunc(s.steps, func(step Step) bool {
			return !slices.ContainsFunc(step.Spans, func(span keyspace.Span) bool { return span.Contains(hot) })
		})
		require.Len(t, concerned, 1)
		assert.Equal(t, []keyspace.Span{only("USER:030000")}, concerned[0].Spans)
		assert.Equal(t, "s1", concerned[0].To)
		assert.Contains(t, strings.Join(explain(s.cluster), "\n"), `hot on s1: the key "USER:030000"`)
	})
}

func TestShardsStayBounded(t *testing.T) {
	next := 0
	for name, pick := range map[string]traffic{
		"keys only ascend": func(*rand.Rand, time.Duration) string { next++; return user(next) },
		"an empty hot range wanders": func(random *rand.Rand, elapsed time.Duration) string {
			return user(int(elapsed/(7*time.Second))*2000 + random.IntN(1000))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 4, keyspace.ByRange, func(t *testing.T, s *simulation) {
				s.run(2*time.Minute, pick)
				assert.Positive(t, s.moves)
				assert.Less(t, s.mostShards, 4*splitsPerServer)
				assert.Equal(t, name == "keys only ascend", len(s.remarks) > 0, "it rests only where it cannot help")
			})
		})
	}
}

func TestCutsLeftByALargerClusterDoNotStopIt(t *testing.T) {
	simulate(t, 2, keyspace.ByRange, func(t *testing.T, s *simulation) {
		for i := range 8 * splitsPerServer {
			splitPoint := keyspace.Position(user(500 * i))
			s.cluster.Owners.Set(keyspace.Span{Start: splitPoint}, "s0")
			s.cluster.SplitPoints[splitPoint] = true
		}
		s.cluster.Holders = s.cluster.Owners.Clone()
		s.run(time.Second, uniform)
		assert.Contains(t, strings.Join(explain(s.cluster), "\n"), "from s0 to s1")
		s.run(9*time.Second, uniform)
		assert.Less(t, s.busiest(uniform), 1.15)
	})
}

func TestANewServerGetsItsShareOfTheLoad(t *testing.T) {
	simulate(t, 4, keyspace.ByRange, func(t *testing.T, s *simulation) {
		s.evenly()
		s.run(5*time.Second, uniform)
		s.add("s4")
		s.run(5*time.Second, uniform)
		assert.InDelta(t, 1, s.shares(uniform)["s4"], 0.15)
		assert.Less(t, s.busiest(uniform), 1.15)
	})
}

func TestSizesEvenOutAndStayAsTheyAre(t *testing.T) {
	fewLarge := func(n int) int {
		if n < 500 {
			return 100_000
		}
		return 100
	}
	for name, c := range map[string]struct {
		placement keyspace.Placement
		size      func(n int) int
		pick      traffic
	}{
		"idle":                           {keyspace.ByRange, hundredBytes, silence},
		"idle, on a ring":                {keyspace.ByHash, hundredBytes, silence},
		"idle, with a few large values":  {keyspace.ByRange, fewLarge, silence},
		"even load, a few large values":  {keyspace.ByRange, fewLarge, uniform},
		"even load, values ever larger":  {keyspace.ByRange, func(n int) int { return 100 + n/100 }, uniform},
		"a hot prefix with large values": {keyspace.ByRange, fewLarge, hotPrefix(0)},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 8, c.placement, func(t *testing.T, s *simulation) {
				s.store(c.size)
				s.run(30*time.Second, c.pick)
				assert.Less(t, s.largest(), 1.25)
				if c.pick(s.random, 0) != "" {
					assert.Less(t, s.busiest(c.pick), 1.15)
				}
				assert.Zero(t, s.movesIn(10*time.Second, c.pick)+s.movesIn(5*time.Second, silence)+s.movesIn(10*time.Second, c.pick))
			})
		})
	}
}

func TestAnIdleClusterCopiesLittleAndSplitsAtRoundKeys(t *testing.T) {
	simulate(t, 8, keyspace.ByRange, func(t *testing.T, s *simulation) {
		s.store(hundredBytes)
		s.run(10*time.Second, silence)
		assert.Equal(t, 7, s.moves)
		for splitPoint := range s.cluster.SplitPoints {
			assert.LessOrEqual(t, len(splitPoint), len("USER:0123"), splitPoint)
		}
	})
}
