package wal

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// After a failed sync, a restart reads a record that is only in the page cache.
// These tests put the older bytes back under an open directory. Then the files
// are what the device has, and a reopening is a reboot.

func TestARecordWhoseSyncFailedLeavesNoHole(t *testing.T) {
	for name, size := range map[string]int{"short": 10, "across segments": 100 << 10} {
		t.Run(name, func(t *testing.T) {
			path, want := used(t)
			onDevice := readLog(t, path)
			failed, later := entries(103, 2, 1, size), entries(104, 2, 1, 10)
			d := open(t, path)
			require.NoError(t, d.Append(want.State, failed))
			d = reopen(t, d)
			writeLog(t, path, onDevice)

			require.NoError(t, d.Append(want.State, later))
			want.Entries = append(want.Entries, failed[0], later[0])
			require.Equal(t, want, load(t, reopen(t, d)))
		})
	}
}

func TestAnOldSnapshotStaysUntilTheRecordThatReplacesItIsSafe(t *testing.T) {
	path, want := used(t)
	onDevice := readLog(t, path)
	d := open(t, path)
	require.NoError(t, d.WriteSnapshot(11, text("eleven")))
	require.NoError(t, d.UseSnapshot(want.State, 11, true))
	d = reopen(t, d)
	writeLog(t, path, onDevice)
	writeFile(t, path, snapshotName(10), []byte("ten"))

	require.NoError(t, d.WriteSnapshot(20, text("twenty")))
	require.EqualValues(t, 11, load(t, reopen(t, d)).Snapshot)
}

func TestCheckNoticesWhatIsDeleted(t *testing.T) {
	for _, name := range []string{".", formatName, firstSegment, snapshotName(10)} {
		path, _ := used(t)
		d := open(t, path)
		require.NoError(t, d.Check())
		require.NoError(t, os.RemoveAll(d.file(name)))
		require.ErrorIs(t, d.Check(), fs.ErrNotExist, name)
	}
}

func TestCheckNoticesACopyInTheDirectorysPlace(t *testing.T) {
	path, _ := used(t)
	d := open(t, path)
	backup, _ := used(t)
	require.NoError(t, os.RemoveAll(path))
	require.NoError(t, os.Rename(backup, path))
	require.ErrorIs(t, d.Check(), fs.ErrNotExist)
}
