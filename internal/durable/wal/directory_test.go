package wal

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANewDirectoryIsEmptyAndPrivate(t *testing.T) {
	d := open(t, filepath.Join(t.TempDir(), "a", "b")+"/")
	require.Zero(t, load(t, d))
	require.Equal(t, "shardkv data directory, format 1\n", string(readFile(t, d.path, formatName)))
	require.NoError(t, d.WriteSnapshot(1, text("one")))
	for name, want := range map[string]fs.FileMode{"..": 0o700, ".": 0o700, formatName: 0o600, firstSegment: 0o600, snapshotName(1): 0o600} {
		info, err := os.Stat(d.file(name))
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestAFreshVolumeCountsAsEmpty(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	require.Zero(t, load(t, open(t, path)))
}

func TestAnInterruptedCreationIsFinished(t *testing.T) {
	whole := open(t, t.TempDir())
	format, log := readFile(t, whole.path, formatName), readFile(t, whole.path, firstSegment)
	for name, files := range map[string]map[string][]byte{
		"empty format": {unfinishedName: nil},
		"half format":  {unfinishedName: format[:9]},
		"no log":       {unfinishedName: format},
		"half blank":   {unfinishedName: format, blankName: log[:100]},
		"empty log":    {unfinishedName: format, firstSegment: nil},
		"half log":     {unfinishedName: format, firstSegment: log[:pageSize+100]},
		"whole log":    {unfinishedName: format, firstSegment: log},
	} {
		t.Run(name, func(t *testing.T) {
			path := t.TempDir()
			for file, content := range files {
				writeFile(t, path, file, content)
			}
			d := reopen(t, open(t, path))
			require.Zero(t, load(t, d))
			require.Equal(t, []string{formatName, firstSegment}, names(t, d))
		})
	}
}

func TestAWriteThatDoesNotFitChangesNothing(t *testing.T) {
	path, want := used(t)
	d := open(t, path)
	require.ErrorContains(t, d.Append(HardState{}, entries(10, 3, 1, 1)), "does not fit")
	require.ErrorContains(t, d.Append(HardState{}, entries(104, 3, 1, 1)), "does not fit")
	require.ErrorIs(t, d.UseSnapshot(HardState{}, 20, true), fs.ErrNotExist)
	require.NoError(t, d.WriteSnapshot(5, text("five")))
	require.ErrorContains(t, d.UseSnapshot(HardState{}, 5, true), "older than the current")
	require.Equal(t, want, load(t, d))
	require.NoError(t, d.Append(HardState{}, entries(103, 3, 1, 1)))
}

func TestTheFormatOnlyGoesUp(t *testing.T) {
	path := t.TempDir()
	for _, step := range []struct{ ask, want uint64 }{{1, 1}, {2, 2}, {1, 2}} {
		d, err := Open(path)
		require.NoError(t, err)
		require.NoError(t, d.RaiseFormat(step.ask))
		require.Error(t, d.RaiseFormat(newestFormat+1))
		require.NoError(t, d.Close())
		require.Equal(t, fmt.Sprintf(formatLine, step.want), string(readFile(t, path, formatName)))
	}
}
