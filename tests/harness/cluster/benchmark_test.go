package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkCalls is the whole path of a call, with the client and three servers in one process.
func BenchmarkCalls(b *testing.B) {
	const callers, batch = 64, 100
	c, ctx := Start(b), context.Background()
	for range 3 {
		c.AddServer()
	}
	require.NoError(b, c.Client.Balance(ctx))
	keys, values := randomItems(100_000)
	require.NoError(b, c.Client.MultiPut(ctx, keys, values))
	c.Wait()

	for name, call := range map[string]func(i int) error{
		"Get":      func(i int) error { _, err := c.Client.Get(ctx, keys[i]); return err },
		"Put":      func(i int) error { return c.Client.Put(ctx, keys[i], values[i]) },
		"MultiGet": func(i int) error { _, err := c.Client.MultiGet(ctx, keys[i:i+batch]); return err },
		"MultiPut": func(i int) error { return c.Client.MultiPut(ctx, keys[i:i+batch], values[i:i+batch]) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := call(rand.IntN(len(keys) - batch)); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

// BenchmarkMove sends 300,000 keys back and forth between two servers.
func BenchmarkMove(b *testing.B) {
	const count, batch = 300_000, 1000
	c := Start(b)
	servers := []string{c.AddServer().Name(), c.AddServer().Name()}
	c.Move(servers[0], "[0, Z]")
	for range count / batch {
		keys, values := randomItems(batch)
		require.NoError(b, c.Client.MultiPut(b.Context(), keys, values))
	}
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		c.Move(servers[i%2], "[0, Z]")
		c.Wait()
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "keys/s")
}

func randomItems(n int) (keys, values []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("%c:%014x", "0HZ"[i%3], rand.Uint64()>>8))
		values = append(values, strings.Repeat("v", 100))
	}
	return keys, values
}
