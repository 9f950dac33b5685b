//go:build !race

package wal

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The race detector would spend seconds on this memory, with one goroutine to watch.
func TestTheLargestEntry(t *testing.T) {
	d := open(t, t.TempDir())
	huge := entries(1, 1, 1, 70<<20)
	require.NoError(t, d.Append(HardState{}, huge))
	require.NoError(t, d.Append(HardState{}, entries(2, 1, 1, 10)))
	got := load(t, d).Entries
	require.Len(t, got, 2)
	require.True(t, bytes.Equal(huge[0].Data, got[0].Data))
}

func TestALongLogIsCompactedAndItsSpaceReused(t *testing.T) {
	const count, size = 24, 256 << 10
	d := open(t, t.TempDir())
	var sizes []int
	reused := 0
	for round := range uint64(6) {
		for i := range uint64(count) {
			spares := len(d.log.spares)
			require.NoError(t, d.Append(HardState{}, entries(round*count+i+1, 1, 1, size)))
			reused += spares - len(d.log.spares)
		}
		index := (round+1)*count - 7
		require.NoError(t, d.WriteSnapshot(index, text("")))
		require.NoError(t, d.UseSnapshot(HardState{}, index, true))
		require.True(t, reflect.DeepEqual(entries(index+1, 1, 7, size), load(t, d).Entries))
		sizes = append(sizes, len(slices.Concat(slices.Collect(maps.Values(readLog(t, d.path)))...)))
	}
	require.Positive(t, reused)
	require.Less(t, sizes[5], sizes[2]*3/2)
}
