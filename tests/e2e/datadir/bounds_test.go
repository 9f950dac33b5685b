package datadir

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

func TestOverwritesLeaveTheDirectoryBounded(t *testing.T) {
	const (
		valueBytes = 256 << 10
		writes     = 320      // 80 MiB
		bound      = 48 << 20 // three times the log's growth between snapshots
	)
	s := start(t, "server", t.TempDir(), "0")
	c := cluster.DialServer(t, s.Addr)
	latest, filler := map[string]string{}, strings.Repeat("x", valueBytes)
	for i := range writes {
		key := fmt.Sprint("key", i%4)
		latest[key] = fmt.Sprint(i, filler)
		require.NoError(t, c.Put(t.Context(), key, latest[key]))
	}
	s.stop(t)

	// Segments of a log this long are reused, so this is also about the most that it ever took.
	files, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	size, others := 0, 0
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		size += int(info.Size())
		if !strings.HasPrefix(file.Name(), "log-") {
			others++
		}
	}
	t.Logf("the directory takes %d MiB", size>>20)
	require.Less(t, size, bound)
	require.LessOrEqual(t, others, 3, "FORMAT, a snapshot and perhaps its successor")
	require.Less(t, len(load(t, s.dir).Entries), bound/valueBytes)
	requireHolds(t, start(t, "server", s.dir, "0").Addr, latest)
}
