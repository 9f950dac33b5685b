package overload

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/tests/harness/cluster"
)

// Each unread reply keeps its own version of the value alive.
func TestAClientThatChangesALargeValueAndNeverReads(t *testing.T) {
	t.Parallel()
	s := startTarget(t)
	require.NoError(t, s.polite.Put(cluster.Context(t), "large", largestValue[1000:]))
	var requests []byte
	for range 128 {
		requests = append(requests, frame(&protocol.Read{Keys: []string{"large"}, Bulk: true})...)
		requests = append(requests, writeFrame(protocol.Append, "large", "x")...)
	}
	s.sendAndWait(requests)
	s.awaitDrops(1, "does not read its replies")
	s.assertSurvived(512)
}

// Each Delete's deduplication record keeps the value that it returned.
func TestManyClientsEachDeleteALargeValue(t *testing.T) {
	s := startTarget(t)
	for range 48 {
		kv := cluster.DialServer(t, s.Addr)
		require.NoError(t, kv.Put(t.Context(), "large", largestValue))
		_, err := kv.Delete(t.Context(), "large")
		require.NoError(t, err)
	}
	s.assertSurvived(512)
}
