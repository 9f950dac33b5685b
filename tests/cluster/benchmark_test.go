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
	keys, values := make([]string, 100_000), make([]string, 100_000)
	for i := range keys {
		keys[i], values[i] = fmt.Sprintf("%c:%014x", "0HZ"[i%3], rand.Uint64()>>8), strings.Repeat("v", 100)
	}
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
