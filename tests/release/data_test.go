package release

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

// A store is either of today's Go clients.
type store interface {
	Put(ctx context.Context, key, value string) error
	Scan(ctx context.Context, r client.Range) iter.Seq2[client.Entry, error]
}

// putSamples stores awkward keys and values, and returns them.
func putSamples(t *testing.T, kv store) map[string]string {
	t.Helper()
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	samples := map[string]string{
		"apple": "red", "Apple": "", "日本": "\xff", "\xff\x00": "\r\n",
		string(everyByte):         string(everyByte),
		strings.Repeat("k", 4096): "the longest key",
		"large":                   strings.Repeat("0123456789", 20_000),
	}
	for key, value := range samples {
		require.NoError(t, kv.Put(t.Context(), key, value))
	}
	return samples
}

// putBallast stores enough that a handoff takes several chunks.
func putBallast(t *testing.T, kv *client.ShardKvClient) map[string]string {
	t.Helper()
	ballast := map[string]string{}
	var keys, values []string
	for i := range 2000 {
		key, value := fmt.Sprintf("%c-ballast-%d", initials[i%len(initials)], i), strings.Repeat(fmt.Sprintf("%04d", i), 1<<10)
		ballast[key] = value
		keys, values = append(keys, key), append(values, value)
	}
	require.NoError(t, kv.MultiPut(cluster.Context(t), keys, values))
	return ballast
}

// forceSnapshot writes so much that a group takes a snapshot, and discards log
// entries that a stopped member has not seen. It returns the keys and values.
func forceSnapshot(t *testing.T, kv store, prefix string) map[string]string {
	t.Helper()
	written := map[string]string{}
	for i := range 24 { // The log grows by 16 MiB between snapshots.
		key := fmt.Sprint(prefix, "-filler-", i%3)
		written[key] = fmt.Sprint(i, strings.Repeat("x", 1<<20))
		require.NoError(t, kv.Put(cluster.Context(t), key, written[key]))
	}
	return written
}

// requireHolds requires that a store has these keys and values, and no others.
func requireHolds(t *testing.T, kv store, sets ...map[string]string) {
	t.Helper()
	missing := map[string]string{}
	for _, set := range sets {
		require.NotEmpty(t, set)
		maps.Copy(missing, set)
	}
	for entry, err := range kv.Scan(cluster.Context(t), client.Range{}) {
		require.NoError(t, err)
		want, expected := missing[entry.Key]
		require.True(t, expected, "%.40q should not exist", entry.Key)
		require.True(t, entry.Value == want, "%.40q is %.80q, not %.80q", entry.Key, entry.Value, want)
		delete(missing, entry.Key)
	}
	for key := range missing {
		require.FailNow(t, "a key is lost", "%.40q, and %d more", key, len(missing)-1)
	}
}
