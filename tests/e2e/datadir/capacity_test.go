package datadir

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

var three = map[string]string{"a": "1", "b": "2", "c": "3"}

func TestACapacityDeletesStoredKeysOnlyWithShrink(t *testing.T) {
	s := start(t, "server", t.TempDir(), "0")
	put(t, s.Addr, three)
	s.stop(t)

	before := fingerprint(t, s.dir)
	refused := process.Start(t, "server", "--data-dir", s.dir, "--capacity", "1", "0")
	refused.AwaitStderr("would delete 2 of the keys .* add --shrink")
	require.Equal(t, 1, refused.Wait())
	require.Equal(t, before, fingerprint(t, s.dir))

	s = start(t, "server", s.dir, "--capacity", "3", "0")
	requireHolds(t, s.Addr, three)
	s.stop(t)

	s = start(t, "server", s.dir, "--capacity", "1", "--shrink", "0")
	s.AwaitStderr("evicting 2 keys")
}

func TestOnlyALowerCapacityNeedsShrink(t *testing.T) {
	s := start(t, "server", t.TempDir(), "--capacity", "2", "0")
	put(t, s.Addr, three)
	s.Kill()
	start(t, "server", s.dir, "--capacity", "2", "0").stop(t)

	refused := process.Start(t, "server", "--data-dir", s.dir, "--capacity", "1", "0")
	refused.AwaitStderr("would delete 1 of the keys .* add --shrink")
	require.Equal(t, 1, refused.Wait())
	start(t, "server", s.dir, "--capacity", "1", "--shrink", "0").AwaitStderr("evicting 1 keys")
}
