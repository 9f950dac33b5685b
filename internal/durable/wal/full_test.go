//go:build unix

package wal

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The limit is the whole process's, so no test of this package is parallel.
func TestAFullDiskKeepsWhatWasAcknowledged(t *testing.T) {
	path, want := used(t)
	d := open(t, path)
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	lift := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	defer lift()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: usual.Max}))

	require.ErrorIs(t, d.WriteSnapshot(50, text(strings.Repeat("x", 3<<20))), syscall.EFBIG)
	require.Equal(t, []string{formatName, snapshotName(10)}, besideLog(t, d))
	var err error
	for index := uint64(103); err == nil && index < 200; index++ {
		batch := entries(index, 2, 1, 100<<10)
		if err = d.Append(want.State, batch); err == nil {
			want.Entries = append(want.Entries, batch...)
		}
	}
	lift()
	require.ErrorContains(t, err, path)
	require.ErrorContains(t, err, "file too large")
	require.Equal(t, err, d.Append(HardState{}, nil), "a failed write is final")

	d = reopen(t, d)
	require.Equal(t, want, load(t, d))
	require.NoError(t, d.Append(HardState{}, nil))
}
