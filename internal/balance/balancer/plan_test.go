package balancer

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ext/load"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// clusterOf takes lines such as "a [0, M]". Every span is at its owner.
func clusterOf(t *testing.T, lines ...string) *Cluster {
	c := &Cluster{SplitPoints: map[string]bool{}, Loads: map[string]protocol.Load{}}
	for _, line := range lines {
		server, shards, _ := strings.Cut(line, " ")
		c.Servers = append(c.Servers, server)
		for _, span := range spans(t, shards) {
			c.Owners.Set(span, server)
		}
	}
	c.Holders = c.Owners.Clone()
	return c
}

func spans(t *testing.T, text string) []keyspace.Span {
	parsed, err := keyspace.Parse(text)
	require.NoError(t, err)
	return parsed
}

// report has a span's holder tell of its rate and its size.
func (c *Cluster) report(start string, rate, bytes uint64) {
	holder, _ := c.Holders.At(start)
	report := c.Loads[holder]
	report.Requests = append(report.Requests, protocol.LoadBucket{Start: start, Rate: 1000 * rate})
	report.Stored = append(report.Stored, protocol.KeyBucket{Start: start, Keys: 1, Bytes: bytes})
	c.Loads[holder] = report
}

// apply does to c what the controller would, and checks that each step is sound.
func apply(t *testing.T, c *Cluster, steps []Step) {
	for _, step := range steps {
		require.True(t, c.usable(step.To))
		require.NotEmpty(t, step.Reason)
		for _, span := range step.Spans {
			require.True(t, span.Valid(), span)
			pinned := c.Pinned.Overlaps(span)
			require.False(t, pinned, span)
			for _, owner := range c.Owners.Within(span) {
				require.Equal(t, step.From, owner)
			}
			for _, bound := range []string{span.Start, span.End} {
				c.SplitPoints[bound] = c.SplitPoints[bound] || c.Owners.Splits(bound)
			}
			c.Owners.Set(span, step.To)
		}
	}
	maps.DeleteFunc(c.SplitPoints, func(splitPoint string, made bool) bool { return !made || c.Owners.Splits(splitPoint) })
}

func spansOf(assigned keyspace.Map[string], server string) (spans []keyspace.Span) {
	for span, name := range assigned.All() {
		if name == server {
			spans = keyspace.Extend(spans, span)
		}
	}
	return spans
}

func outline(steps []Step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, fmt.Sprintf("%s>%s %s", step.From, step.To, keyspace.Format(step.Spans)))
	}
	return lines
}

func TestMovesTheLeastDataThatEvensThingsOut(t *testing.T) {
	c := clusterOf(t, "a [A, C]", "b [D, D]")
	c.report("A", 1000, 9000)
	c.report("B", 1000, 10)
	c.report("C", 1000, 9000)
	c.report("D", 1000, 10)
	assert.Equal(t, []string{"a>b [B, B]"}, outline(ByRequests(c, maxMoves)))
}

func TestLeavesSmallDifferencesAlone(t *testing.T) {
	c := clusterOf(t, "a [A, B]", "b [C, C]")
	c.report("A", 10_000, 1)
	c.report("B", 500, 1)
	c.report("C", 10_000, 1)
	assert.Empty(t, ByRequests(c, maxMoves))
}

func TestKeepsOffPinsAndServersThatAreDown(t *testing.T) {
	c := clusterOf(t, "a [A, D]", "b [E, E]", "c [F, F]")
	c.Servers = []string{"a", "c"}
	c.Pinned.Set(spans(t, "[A, B]")[0], struct{}{})
	for start, bytes := range map[string]uint64{"A": 1, "B": 1, "C": 5000, "D": 5000} {
		c.report(start, 1000, bytes)
	}
	assert.Equal(t, []string{"a>c [C, D]"}, outline(ByRequests(c, maxMoves)))
}

func TestMakesRoomForAKeyThatFitsNowhere(t *testing.T) {
	c := clusterOf(t, "a [A, B]", "b [C, L]")
	c.report("A", 6000, 1)
	c.report("B", 6000, 1)
	for _, start := range "CDEFGHIJ" {
		c.report(string(start), 1000, 1)
	}
	apply(t, c, ByRequests(c, maxMoves))
	assert.Equal(t, map[string]float64{"a": 10_000, "b": 10_000}, newDraft(c, c.requests()).loads)
}

func TestMergesOnlyItsOwnColdShards(t *testing.T) {
	c := clusterOf(t, "a [A, A], [C, C], [E, E], [G, G]", "b [B, B], [D, D], [F, F], [H, H]")
	c.report("A", 0, 10)
	c.report("B", 0, 1)
	c.report("C", 0, 10)
	c.report("G", 1000, 1000)
	c.report("H", 1000, 1000)
	c.SplitPoints = map[string]bool{"B": true, "C": true}
	assert.Equal(t, []string{"b>a [B, B]", "a>a [A, C]"}, outline(ByRequests(c, maxMoves)))
}

func TestEachPieceOfAnOldHotSpotMovesOnce(t *testing.T) {
	c := clusterOf(t, "a [A, A], [X, X]", "b [B, B], [Y, Y]", "c [C, C], [Z, Z]")
	for start, bytes := range map[string]uint64{"A": 1, "B": 2, "C": 3} {
		c.report(start, 0, bytes)
		c.report(string(start[0]+'X'-'A'), 1000, 1000)
	}
	c.SplitPoints = map[string]bool{"B": true, "C": true}
	assert.Equal(t, []string{"b>c [B, B]", "a>c [A, A]", "c>c [A, C]"}, outline(ByRequests(c, maxMoves)))
}

func TestAssignsWhatNobodyCanServe(t *testing.T) {
	c := clusterOf(t, "a [A, M]", "b [N, Z]")
	c.Servers = []string{"a"}
	c.Owners.Set(spans(t, "[C, D]")[0], "b")
	d := newDraft(c, c.requests())
	d.assignOrphans()
	assert.Equal(t, []string{">a [0, 9]", "b>a [C, D]"}, outline(d.steps), "what b holds is left for its return")
}

func TestAReportThatNamesNoPositionIsIgnored(t *testing.T) {
	c := clusterOf(t, "a [0, M]", "b [N, Z]")
	c.Loads["a"] = protocol.Load{Requests: []protocol.LoadBucket{
		{Start: "apple", Rate: 9e6, Single: true}, {Start: strings.Repeat("K", 4096), Rate: 9e6, Single: true},
	}}
	assert.Empty(t, ByRequests(c, maxMoves))
}

func TestEmptyServersShareTheKeyspace(t *testing.T) {
	c := clusterOf(t, "a [0, Z]", "b", "c")
	apply(t, c, Share(c, c.idle(), maxMoves))
	assert.Equal(t, map[string]float64{"a": 12, "b": 12, "c": 12}, newDraft(c, alphabet(3)).loads)
}

func TestByKeysEvensOutAnyPrefix(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		c := clusterOf(t, []string{"a [0, M]", "b [N, Z]", "c", "d", "e", "f", "g"}[:2+random.IntN(6)]...)
		prefix, keys := strings.Repeat("user:", 1+random.IntN(30)), make([]string, 1000+random.IntN(3000))
		for i := range keys {
			keys[i] = fmt.Sprintf("%s%06d", prefix, 3*i)
		}
		c.Loads["b"] = protocol.Load{Stored: load.KeyBuckets(spansOf(c.Holders, "b"), store.Stats{Keys: len(keys), Bytes: 100 * len(keys)}, func(keyspace.Span) iter.Seq2[string, int] {
			return func(yield func(string, int) bool) {
				for i := 0; i < len(keys) && yield(keys[i], 100); i++ {
				}
			}
		})}
		apply(t, c, ByKeys(c))
		counts := map[string]int{}
		for _, key := range keys {
			owner, _ := c.Owners.At(key)
			counts[owner]++
		}
		for _, server := range c.Servers {
			assert.InEpsilon(t, len(keys)/len(c.Servers), counts[server], 0.1, "seed %d: %v", seed, counts)
		}
	}
}
