//go:build !race

package wal

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// tear undoes a random subset of the sectors that were written since before, and counts them.
func tear(t *testing.T, random *rand.Rand, path string, before map[string][]byte) (undone int) {
	after := readLog(t, path)
	odds := []float64{0, 0.05, 0.5, 1}[random.IntN(4)]
	for _, name := range slices.Sorted(maps.Keys(after)) {
		for at := 0; at < len(after[name]); at += sectorSize {
			old := sector{}.appendTo(nil, uint64(at/sectorSize))
			if before[name] != nil {
				old = before[name][at:][:sectorSize]
			}
			if now := after[name][at:][:sectorSize]; !bytes.Equal(old, now) && random.Float64() < odds {
				copy(now, old)
				undone++
			}
		}
	}
	writeLog(t, path, after)
	return undone
}

// Crashes follow one another, so a write also lands on what torn ones have left.
func TestATornWriteIsAllOrNothing(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			path, want := used(t)
			kept, dropped := 0, 0
			for round := range uint64(40) {
				before := readLog(t, path)
				d := open(t, path)
				require.Equal(t, want, load(t, d), "round %d", round)
				stay := len(want.Entries) - random.IntN(3)
				batch := entries(want.Snapshot+uint64(stay)+1, round+3, 2+random.IntN(10), random.IntN(1500))
				clear(batch[0].Data)
				require.NoError(t, d.Append(HardState{Term: round + 3}, batch))
				require.NoError(t, d.Close())
				if tear(t, random, path, before) > 0 {
					dropped++
					continue
				}
				want.State, want.Entries = HardState{Term: round + 3}, slices.Concat(want.Entries[:stay], batch)
				kept++
			}
			require.Equal(t, want, load(t, open(t, path)))
			require.Positive(t, kept)
			require.Positive(t, dropped)
		})
	}
}

func TestTwoTornWritesDoNotMakeAWholeOne(t *testing.T) {
	path, want := used(t)
	before := readLog(t, path)
	name, from, _ := lastWrite(t, path, bytes.Repeat([]byte("a"), 2000))
	first := readFile(t, path, name)
	writeLog(t, path, before)
	lastWrite(t, path, bytes.Repeat([]byte("b"), 2000))
	mixed := readFile(t, path, name)
	copy(mixed[from+sectorSize:], first[from+sectorSize:])
	writeFile(t, path, name, mixed)
	require.Equal(t, want, load(t, open(t, path)))
}

func TestSegmentsThatACrashLeftBehindASnapshotAreIgnored(t *testing.T) {
	path, _ := used(t)
	d := open(t, path)
	require.NoError(t, d.Append(HardState{}, entries(103, 2, 100, 2000)))
	require.NoError(t, d.Append(HardState{}, entries(203, 2, 1, 10)))
	d = reopen(t, d)
	old := readFile(t, path, firstSegment)
	require.NoError(t, d.WriteSnapshot(202, text("")))
	require.NoError(t, d.UseSnapshot(HardState{}, 202, true))
	want := load(t, d)
	require.NotContains(t, names(t, d), segmentName(firstSector+shortSegment))

	writeFile(t, path, firstSegment, old)
	d = reopen(t, d)
	require.Equal(t, want, load(t, d))
	require.NoError(t, d.UseSnapshot(HardState{}, 202, true))
	require.NotContains(t, names(t, d), firstSegment)
}
