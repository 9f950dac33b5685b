package client_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

// BenchmarkShortLivedClients reports what a server keeps for each client that
// wrote the same 1,000 keys and closed, and how long those keys then take to move.
func BenchmarkShortLivedClients(b *testing.B) {
	c := cluster.Start(b)
	first, second := c.AddServer(), c.AddServer()
	c.Move(first.Name(), "[0, Z]")
	c.Wait()
	var keys []string
	for i := range 1000 {
		keys = append(keys, fmt.Sprint("key", i))
	}
	visit := func() {
		kv, err := client.Dial(b.Context(), c.Controller.Addr())
		require.NoError(b, err)
		require.NoError(b, kv.MultiPut(b.Context(), keys, keys))
		require.NoError(b, kv.Close())
	}
	visit()

	before := liveBytes()
	for b.Loop() {
		visit()
	}
	b.ReportMetric(float64(liveBytes()-before)/float64(b.N), "bytes-kept/client")
	began := time.Now()
	c.Move(second.Name(), "[0, Z]")
	c.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "s-to-move")
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
