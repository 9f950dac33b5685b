package wal

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStraysGoAtTheFirstWrite(t *testing.T) {
	path, _ := used(t)
	for _, name := range []string{snapshotName(3), snapshotName(50), snapshotName(60) + "-1.tmp", blankName, "notes.tmp", "snapshot-7"} {
		writeFile(t, path, name, nil)
	}
	d := open(t, path)
	require.NoError(t, d.Append(HardState{}, nil))
	require.ElementsMatch(t, []string{formatName, snapshotName(10), "notes.tmp", "snapshot-7"}, besideLog(t, d))
}

func TestAFailedSnapshotLeavesNothing(t *testing.T) {
	d := open(t, t.TempDir())
	failure := errors.New("the sender went away")
	require.ErrorIs(t, d.WriteSnapshot(1, func(w io.Writer) error { return errors.Join(text("half")(w), failure) }), failure)
	require.Equal(t, []string{formatName, firstSegment}, names(t, d))
	_, err := d.OpenSnapshot(1)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestWritesOfOneSnapshotMayOverlap(t *testing.T) {
	d := open(t, t.TempDir())
	large := strings.Repeat("0123456", syncInterval/3)
	require.NoError(t, d.WriteSnapshot(5, func(w io.Writer) error {
		require.NoError(t, text(large)(w))
		require.NoError(t, d.WriteSnapshot(5, text("quick")))
		require.NoError(t, d.UseSnapshot(HardState{}, 5, false))
		require.Equal(t, "quick", readSnapshot(t, d, 5))
		return text("end")(w)
	}))
	require.True(t, readSnapshot(t, d, 5) == large+"end")
	require.Equal(t, []string{formatName, firstSegment, snapshotName(5)}, names(t, d))
}

func TestAnOpenSnapshotOutlivesItsSuccessor(t *testing.T) {
	path, _ := used(t)
	d := open(t, path)
	file, err := d.OpenSnapshot(10)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, d.WriteSnapshot(20, text("twenty")))
	require.NoError(t, d.UseSnapshot(HardState{}, 20, true))
	content, err := io.ReadAll(file)
	require.NoError(t, err)
	require.Equal(t, "ten", string(content))
}
