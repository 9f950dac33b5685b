//go:build !race

package balancer

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/ext/load"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

const (
	simulatedKeys = 100_000
	simulatedRate = 4000 // requests a second
)

// A simulation is a watch and real meters around a cluster that is only a model.
// A move takes one look. It runs in a bubble, for the meters' clock.
type simulation struct {
	t       *testing.T
	random  *rand.Rand
	cluster *Cluster
	meters  map[string]*load.Meter
	watch   watch
	began   time.Time
	keys    []storedKey // in order
	counts  map[string]count

	moves, mostShards int
	steps             []Step
	remarks           []string
}

type storedKey struct {
	placed string
	size   int
}

// A count is where a server's keys lay when it held these spans.
type count struct {
	held    []keyspace.Span
	buckets []protocol.KeyBucket
}

// traffic picks a request's key, or "" for no request.
type traffic func(random *rand.Rand, elapsed time.Duration) string

func user(n int) string { return "user:" + strconv.Itoa(1_000_000 + n)[1:] }

// simulate starts with the first server owning everything but a sliver for each other one.
func simulate(t *testing.T, servers int, placement keyspace.Placement, test func(*testing.T, *simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, random: rand.New(rand.NewPCG(7, 7)), meters: map[string]*load.Meter{}, began: time.Now()}
		s.cluster = &Cluster{Placement: placement, SplitPoints: map[string]bool{}, Loads: map[string]protocol.Load{}}
		s.cluster.Owners.Set(keyspace.Span{}, "s0")
		for i := range servers {
			name := fmt.Sprint("s", i)
			s.add(name)
			s.cluster.Owners.Set(only(fmt.Sprint("#", i)), name)
		}
		s.cluster.Holders = s.cluster.Owners.Clone()
		test(t, s)
	})
}

func (s *simulation) add(name string) {
	s.cluster.Servers = append(s.cluster.Servers, name)
	s.meters[name] = &load.Meter{}
	s.meters[name].Reset()
}

// store gives the cluster its data. Until then it has none.
func (s *simulation) store(size func(n int) int) {
	s.keys, s.counts = make([]storedKey, simulatedKeys), map[string]count{}
	for n := range s.keys {
		s.keys[n] = storedKey{s.cluster.Placement.Place(user(n)), size(n)}
	}
	slices.SortFunc(s.keys, func(a, b storedKey) int { return keyspace.Compare(a.placed, b.placed) })
}

func (s *simulation) within(span keyspace.Span) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		first := sort.Search(len(s.keys), func(i int) bool { return keyspace.Compare(s.keys[i].placed, span.Start) >= 0 })
		for _, key := range s.keys[first:] {
			if !span.EndsAfter(key.placed) || !yield(key.placed, key.size) {
				return
			}
		}
	}
}

func (s *simulation) stats(held []keyspace.Span) (stats store.Stats) {
	for _, span := range held {
		for _, size := range s.within(span) {
			stats.Keys++
			stats.Bytes += size
		}
	}
	return stats
}

// stored is the server's last count. Like a real server, it counts again only once a second.
func (s *simulation) stored(server string, held []keyspace.Span) (buckets []protocol.KeyBucket, current bool) {
	if s.keys == nil {
		return nil, true
	}
	if !slices.Equal(held, s.counts[server].held) && time.Since(s.began)%time.Second == 0 {
		s.counts[server] = count{held, load.KeyBuckets(held, s.stats(held), s.within)}
	}
	return s.counts[server].buckets, slices.Equal(held, s.counts[server].held)
}

// largest returns the most bytes that a server really holds, as a multiple of the mean.
func (s *simulation) largest() float64 {
	most, total := 0, 0
	for _, server := range s.cluster.Servers {
		bytes := s.stats(spansOf(s.cluster.Holders, server)).Bytes
		most, total = max(most, bytes), total+bytes
	}
	return float64(most*len(s.cluster.Servers)) / float64(total)
}

func (s *simulation) holder(key string) string {
	holder, _ := s.cluster.Holders.At(s.cluster.Placement.Place(key))
	return holder
}

func (s *simulation) run(lasts time.Duration, pick traffic) {
	c := s.cluster
	for range lasts / passInterval {
		for range int(simulatedRate * passInterval.Seconds()) {
			if key := pick(s.random, time.Since(s.began)); key != "" {
				s.meters[s.holder(key)].Note([]string{key})
			}
		}
		time.Sleep(passInterval)
		for name, meter := range s.meters {
			held := spansOf(c.Holders, name)
			report := meter.Report(c.Placement, held)
			report.Stored, report.Current = s.stored(name, held)
			c.Loads[name] = report
		}
		steps, remark := s.watch.next(c, time.Now())
		if c.Holders = c.Owners.Clone(); remark != "" {
			s.remarks = append(s.remarks, remark)
		}
		s.take(steps)
	}
}

func (s *simulation) take(steps []Step) {
	c := s.cluster
	for _, step := range steps {
		s.t.Log(time.Since(s.began), c.describe(step))
		if s.steps = append(s.steps, step); step.From != step.To {
			s.moves++
		}
	}
	apply(s.t, c, steps)
	s.mostShards = max(s.mostShards, c.Owners.Len())
	require.LessOrEqual(s.t, c.underWay(), maxMoves)
}

// shares returns each server's real part of the traffic, as a multiple of the mean.
func (s *simulation) shares(pick traffic) map[string]float64 {
	const trials = 50_000
	shares := map[string]float64{}
	for range trials {
		shares[s.holder(pick(s.random, time.Since(s.began)))] += float64(len(s.cluster.Servers)) / trials
	}
	return shares
}

func (s *simulation) busiest(pick traffic) float64 {
	return slices.Max(slices.Collect(maps.Values(s.shares(pick))))
}

// movesIn runs, and returns how many moves that brought.
func (s *simulation) movesIn(lasts time.Duration, pick traffic) int {
	before := s.moves
	s.run(lasts, pick)
	return s.moves - before
}

func silence(*rand.Rand, time.Duration) string { return "" }

func hundredBytes(int) int { return 100 }

func uniform(random *rand.Rand, _ time.Duration) string { return user(random.IntN(simulatedKeys)) }

func hotPrefix(first int) traffic {
	return func(random *rand.Rand, _ time.Duration) string {
		if random.IntN(10) == 0 {
			return uniform(random, 0)
		}
		return user(first + random.IntN(2000))
	}
}

// zipfian has the key of rank r at (first + r*step), and asks for it in proportion to 1/r.
func zipfian(first, step int) traffic {
	cumulative, total := make([]float64, simulatedKeys), 0.0
	for rank := range cumulative {
		total += 1 / float64(rank+1)
		cumulative[rank] = total
	}
	return func(random *rand.Rand, _ time.Duration) string {
		return user((first + step*sort.SearchFloat64s(cumulative, total*random.Float64())) % simulatedKeys)
	}
}
