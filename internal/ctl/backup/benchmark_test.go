package backup

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/durable"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

// BenchmarkPause measures the slowest write of eight callers around each cut, and for
// comparison in the time between two cuts.
func BenchmarkPause(b *testing.B) {
	for _, kind := range []string{"memory", "durable"} {
		b.Run(kind, func(b *testing.B) {
			controller, kv := startThreeServers(b, kind == "durable")
			var mu sync.Mutex
			var slowest time.Duration
			var callers errgroup.Group
			for i := range 8 {
				callers.Go(func() (err error) {
					for n := 0; err == nil; n++ {
						began := time.Now()
						err = kv.Put(b.Context(), fmt.Sprintf("%c-%d", 'a'+n%26, i), "value")
						mu.Lock()
						slowest = max(slowest, time.Since(began))
						mu.Unlock()
					}
					return err
				})
			}
			waits := map[string][]time.Duration{}
			endPeriod := func(name string) {
				time.Sleep(30 * time.Millisecond) // The writes that have waited are answered.
				mu.Lock()
				defer mu.Unlock()
				waits[name], slowest = append(waits[name], slowest), 0
			}
			c, err := newCoordinator(Source{Controller: controller})
			require.NoError(b, err)
			defer c.pool.Close()

			for b.Loop() {
				endPeriod("between")
				parts, err := c.cut(b.Context())
				require.NoError(b, err)
				c.drop(b.Context(), parts)
				endPeriod("cut")
			}
			kv.Close()
			require.Error(b, callers.Wait())
			for name, all := range waits {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-median-ms")
				b.ReportMetric(all[len(all)-1].Seconds()*1000, name+"-longest-ms")
			}
		})
	}
}

// startThreeServers starts a cluster on loopback, with 100,000 keys.
func startThreeServers(b *testing.B, isDurable bool) (address string, kv *client.ShardKvClient) {
	options := shardcontroller.Options{Listen: "0"}
	if isDurable {
		options.Log = durable.Log(durable.Options{Dir: b.TempDir()})
	}
	controller, err := shardcontroller.Start(options)
	require.NoError(b, err)
	b.Cleanup(func() { controller.Close() })
	for range 3 {
		options := server.Options{Listen: "0", Controller: controller.Addr()}
		if isDurable {
			options.Log = durable.Log(durable.Options{Dir: b.TempDir()})
		}
		started, err := server.Start(b.Context(), options)
		require.NoError(b, err)
		b.Cleanup(func() { started.Close() })
	}
	kv = cluster.Dial(b, controller.Addr())
	require.NoError(b, kv.Balance(b.Context()))
	require.NoError(b, kv.Wait(cluster.Context(b)))
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("%c%d", 'a'+i%26, i)
	}
	require.NoError(b, kv.MultiPut(cluster.Context(b), keys, slices.Repeat([]string{strings.Repeat("v", 100)}, len(keys))))
	return controller.Addr(), kv
}
