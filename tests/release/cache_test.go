package release

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

func TestAReleasedCacheStartsWithoutShrink(t *testing.T) {
	m := newGroup(t, "", "server", 1).members[0]
	m.start(t, released, "--capacity", "3")
	keys := []string{"a", "b", "c", "d"}
	require.NoError(t, cluster.DialServer(t, m.AwaitReady()).MultiPut(t.Context(), keys, keys))
	m.Kill()

	// Its directory does not record the capacity. So this is just what a start looks
	// like if the cache died before an eviction.
	m.start(t, current, "--capacity", "2")
	m.AwaitStderr("evicting 1 keys")
	m.AwaitReady()
	m.stop(t)

	// Until the upgrade, nothing is stored that the release cannot read.
	m.start(t, released, "--capacity", "2")
	m.AwaitReady()
	m.stop(t)

	m.start(t, current, "--capacity", "2")
	kv := cluster.DialServer(t, m.AwaitReady())
	_, err := kv.Upgrade(t.Context())
	require.NoError(t, err)
	require.NoError(t, kv.Put(t.Context(), "e", "e"))
	m.stop(t)
	require.Contains(t, current.fail(t, "server", append(m.args(), "--capacity", "1")...), "add --shrink")
}
