package client_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/shardkvtest"
)

// BenchmarkMassExpiry times calls while a million keys expire in one second, and
// while the same keys do not.
func BenchmarkMassExpiry(b *testing.B) {
	const keys, loaders, batch = 1_000_000, 4, 1000
	for b.Loop() {
		cluster := shardkvtest.Start(b, shardkvtest.Options{Servers: 1})
		c, ctx := cluster.Client, b.Context()
		first := time.Now().Add(20 * time.Second)
		var loading errgroup.Group
		for loader := range loaders {
			loading.Go(func() (err error) {
				for start := loader * batch; start < keys && err == nil; start += loaders * batch {
					err = c.Transact(ctx, func(tx *client.Tx) error {
						for i := start; i < start+batch; i++ {
							tx.PutFor(fmt.Sprint("key", i*7919%keys), "value", time.Until(first)+time.Duration(i)*time.Second/keys)
						}
						return nil
					})
				}
				return err
			})
		}
		require.NoError(b, loading.Wait())
		require.Greater(b, time.Until(first), 3*time.Second, "the machine is too slow for this benchmark")

		slowestUntil := func(end time.Time) (slowest time.Duration) {
			for start := time.Now(); start.Before(end); start = time.Now() {
				require.NoError(b, c.Put(ctx, "other", "value"))
				slowest = max(slowest, time.Since(start))
			}
			return slowest
		}
		time.Sleep(time.Until(first) - 3*time.Second)
		b.ReportMetric(slowestUntil(first).Seconds()*1000, "ms-slowest-before")
		b.ReportMetric(slowestUntil(first.Add(5*time.Second)).Seconds()*1000, "ms-slowest-during")
		status, err := c.Status(ctx)
		require.NoError(b, err)
		b.ReportMetric(float64(status.Servers[0].Keys), "keys-left-unread")
		cluster.Close()
	}
}

// BenchmarkPutsBesideFollowers shows what followers cost 16 writers. The followers
// run in the same process, so their own work counts too.
func BenchmarkPutsBesideFollowers(b *testing.B) {
	for _, test := range []struct {
		name      string
		followers int
		prefix    func(follower int) string
		reads     bool
	}{
		{"no followers", 0, nil, true},
		{"one that never reads", 1, func(int) string { return "" }, false},
		{"1000 of one key each", 1000, func(i int) string { return fmt.Sprintf("key%05d", i) }, true},
		{"1000 of every key", 1000, func(int) string { return "" }, true},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := shardkvtest.Start(b, shardkvtest.Options{Servers: 1}).Client
			ctx, cancel := context.WithCancel(b.Context())
			var synced, following sync.WaitGroup
			defer following.Wait()
			defer cancel()
			for i := range test.followers {
				synced.Add(1)
				following.Go(func() {
					for change := range c.Follow(ctx, client.Range{Prefix: test.prefix(i)}) {
						if change.Synced {
							synced.Done()
						}
						if !test.reads {
							<-ctx.Done()
						}
					}
				})
			}
			synced.Wait()

			b.SetParallelism(8)
			b.ResetTimer()
			b.RunParallel(func(puts *testing.PB) {
				for i := 0; puts.Next(); i++ {
					require.NoError(b, c.Put(ctx, fmt.Sprintf("key%05d", i*7919%10_000), "value"))
				}
			})
			b.StopTimer()
		})
	}
}

// BenchmarkFollowDelay times a change from the start of its Put until a follower has it.
func BenchmarkFollowDelay(b *testing.B) {
	c, ctx := shardkvtest.Start(b, shardkvtest.Options{}).Client, b.Context()
	next, stop := iter.Pull2(c.Follow(ctx, client.Range{}))
	defer stop()
	first, err, _ := next()
	require.NoError(b, err)
	require.True(b, first.Synced)
	var delays []time.Duration
	for b.Loop() {
		start := time.Now()
		require.NoError(b, c.Put(ctx, "key", start.String()))
		change, err, _ := next()
		require.NoError(b, err)
		require.Equal(b, start.String(), change.Value)
		delays = append(delays, time.Since(start))
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "ms-p99")
}
