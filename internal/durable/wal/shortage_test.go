//go:build unix

package wal

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func withoutFiles(t *testing.T, act func()) {
	t.Helper()
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()
	act()
}

// The records have many sizes, so the files run out at the first write, before a
// new segment, and in the middle of a record.
func TestAWriteThatFindsNoFreeFileCanBeRepeated(t *testing.T) {
	path, want := used(t)
	d := open(t, path)
	shortages := 0
	for i := range 60 {
		batch := entries(103+uint64(i), 2, 1, i*i*40)
		var err error
		withoutFiles(t, func() { err = d.Append(want.State, batch) })
		if err != nil {
			require.ErrorIs(t, err, syscall.EMFILE)
			require.NoError(t, d.Append(want.State, batch))
			shortages++
		}
		want.Entries = append(want.Entries, batch...)
	}
	require.Greater(t, shortages, 3)
	require.Equal(t, want, load(t, reopen(t, d)))
}
