package ycsb_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/ctl/ycsb"
)

// A slowStore is a map that takes a millisecond over each read and write.
type slowStore struct {
	mu      sync.Mutex
	values  map[string]string
	asked   []string
	refusal error
}

func (s *slowStore) Get(_ context.Context, key string) (string, error) {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, key)
	return s.values[key], nil
}

func (s *slowStore) Put(ctx context.Context, key, value string) error {
	return s.MultiPut(ctx, []string{key}, []string{value})
}

func (s *slowStore) MultiPut(_ context.Context, keys, values []string) error {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(keys) && s.refusal == nil; i++ {
		s.values[keys[i]] = values[i]
	}
	return s.refusal
}

func (s *slowStore) Delete(_ context.Context, key string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, key)
	return "", nil
}

func (s *slowStore) ScanPage(ctx context.Context, r client.PageRequest) (client.Page, error) {
	value, err := s.Get(ctx, r.From)
	return client.Page{Entries: []client.Entry{{Key: r.From, Value: value}}}, err
}

func loaded(t *testing.T, adjust func(*ycsb.Workload)) (*ycsb.Runner, *slowStore) {
	w, store := ycsb.Default(), &slowStore{values: map[string]string{}}
	w.Keys, w.Callers = 200, 4
	adjust(&w)
	runner, err := ycsb.New(store, w)
	require.NoError(t, err)
	require.NoError(t, runner.Load(t.Context()))
	require.Len(t, store.values, w.Keys)
	return runner, store
}

func TestMixes(t *testing.T) {
	for mix, want := range map[ycsb.Mix]map[ycsb.Operation]float64{
		"A": {ycsb.Read: 0.5, ycsb.Update: 0.5},
		"B": {ycsb.Read: 0.95, ycsb.Update: 0.05},
		"C": {ycsb.Read: 1},
		"D": {ycsb.Read: 0.95, ycsb.Insert: 0.05},
		"E": {ycsb.Scan: 0.95, ycsb.Insert: 0.05},
		"F": {ycsb.Read: 0.5, ycsb.ReadModifyWrite: 0.5},
	} {
		synctest.Test(t, func(t *testing.T) {
			runner, store := loaded(t, func(w *ycsb.Workload) { w.Mix, w.Distribution = mix, mix.Distribution() })
			result := runner.Run(t.Context(), time.Second/2)
			require.NoError(t, result.FirstFailure, mix)
			got := map[ycsb.Operation]float64{}
			for _, latency := range result.Latencies {
				got[latency.Operation] = float64(latency.Count) / float64(result.Operations)
			}
			assert.InDeltaMapValues(t, want, got, 0.03, mix)
			require.NoError(t, runner.Remove(t.Context()))
			assert.Empty(t, store.values, mix)
		})
	}
}

func TestRatesAndLatencies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := func(rate int) ycsb.Result {
			runner, _ := loaded(t, func(w *ycsb.Workload) { w.Mix, w.Rate = "C", rate })
			return runner.Run(t.Context(), time.Second/10)
		}
		flatOut := run(0)
		assert.InDelta(t, 4000, flatOut.PerSecond, 1)
		assert.InDelta(t, 1, flatOut.Latencies[0].P99, 0.01)
		assert.InDelta(t, 500, run(500).PerSecond, 1)
		assert.InDelta(t, 50, run(8000).Latencies[0].Max, 1, "time spent behind schedule counts")
	})
}

func TestTheSeedFixesTheRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := func(seed uint64) []string {
			runner, store := loaded(t, func(w *ycsb.Workload) { w.Callers, w.Seed = 1, seed })
			runner.Run(t.Context(), time.Second/10)
			return store.asked
		}
		first := asked(1)
		assert.Equal(t, first, asked(1))
		assert.NotEqual(t, first, asked(2))
	})
}

func TestFailuresAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner, store := loaded(t, func(w *ycsb.Workload) { w.Mix, w.Distribution = "A", ycsb.Ascending })
		store.refusal = errors.New("full")
		assert.ErrorIs(t, runner.Run(t.Context(), time.Second/10).FirstFailure, store.refusal)

		store.refusal = nil
		assert.Zero(t, runner.Run(t.Context(), time.Second/10).Failed)
		assert.Contains(t, store.values, "user:000200", "a failed insert leaves no gap")

		clear(store.values)
		assert.ErrorContains(t, runner.Run(t.Context(), time.Second/10).FirstFailure, "not the one written")
	})
}

func TestShares(t *testing.T) {
	before := client.Status{Servers: []client.ServerStatus{{Name: "old", Requests: 100}, {Name: "restarted", Requests: 100}}}
	after := client.Status{Servers: []client.ServerStatus{{Name: "new", Requests: 10}, {Name: "old", Requests: 120}, {Name: "restarted", Requests: 10}}}
	shares := ycsb.Shares(before, after)
	assert.Equal(t, []ycsb.Share{{"new", 10, 0.25}, {"old", 20, 0.5}, {"restarted", 10, 0.25}}, shares)
	assert.InDelta(t, 1.5, ycsb.Imbalance(shares), 0.001)
}
