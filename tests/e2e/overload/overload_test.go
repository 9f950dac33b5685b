package overload

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/internal/protocol"
	"shardkv/tests/harness/cluster"
)

// The parallel tests spend most of their time waiting for the server's time-outs.

func TestTwoThousandConnections(t *testing.T) {
	s, ctx := startTarget(t), cluster.Context(t)
	var callers errgroup.Group
	allConnected := make(chan struct{})
	for i := range 2000 {
		kv := cluster.DialServer(t, s.Addr)
		callers.Go(func() error {
			select {
			case <-allConnected:
			case <-ctx.Done():
			}
			return cluster.PutAndGet(ctx, kv, fmt.Sprint("key", i), fmt.Sprint("value", i))
		})
	}
	close(allConnected)
	require.NoError(t, callers.Wait())
	s.assertSurvived(256)
}

// The replies come to 160 GiB.
func TestAClientThatAsksForLargeValuesAndNeverReads(t *testing.T) {
	t.Parallel()
	s := startTarget(t)
	require.NoError(t, s.polite.Put(cluster.Context(t), "large", largestValue))
	s.sendAndWait(bytes.Repeat(frame(&protocol.Read{Keys: []string{"large"}, Bulk: true}), 10_000))
	s.awaitDrops(1, "does not read its replies")
	s.assertSurvived(128)
}

// The frames claim 8 GiB in all, and 256 MiB of that is sent.
func TestClientsThatSendHalfAFrameAndWait(t *testing.T) {
	t.Parallel()
	const each, halves = 500, 32
	s := startTarget(t)
	small, large := writeFrame(protocol.Put, "small", largestValue[:1000]), writeFrame(protocol.Put, "large", largestValue)
	for range each {
		s.sendAndWait(small[:len(small)/2])
		s.sendAndWait(large[:100])
	}
	for range halves {
		s.sendAndWait(large[:len(large)/2])
	}
	require.NoError(t, cluster.PutAndGet(cluster.Context(t), cluster.DialServer(t, s.Addr), "meanwhile", largestValue))
	s.awaitDrops(2*each+halves, "cut short")
	s.assertSurvived(640)
}

// The values come to 1 GiB, of which the server has to keep 64 MiB.
func TestManyOfTheLargestValuesAtOnce(t *testing.T) {
	s, ctx := startTarget(t), cluster.Context(t)
	var writers errgroup.Group
	for i := range 64 {
		kv, key := cluster.DialServer(t, s.Addr), fmt.Sprint("key", i%4)
		writers.Go(func() error { return kv.Put(ctx, key, largestValue) })
	}
	require.NoError(t, writers.Wait())
	for i := range 4 {
		value, err := s.polite.Get(ctx, fmt.Sprint("key", i))
		require.NoError(t, err)
		require.True(t, value == largestValue)
	}
	s.assertSurvived(768)
}
