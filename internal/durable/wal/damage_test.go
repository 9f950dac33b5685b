//go:build !race

package wal

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	block := func(file []byte, size int) []byte { return file[random.IntN(len(file)/size)*size:][:size] }
	flip := func(part []byte) { part[random.IntN(len(part))] ^= 1 << random.IntN(8) }
	for _, test := range []struct {
		name   string
		rounds int
		damage func(file []byte) []byte
	}{
		{"a bit anywhere", 100, func(file []byte) []byte { flip(file); return file }},
		{"a bit in a sector's head", 400, func(file []byte) []byte { flip(block(file, sectorSize)[:32]); return file }},
		{"a zeroed page", 30, func(file []byte) []byte { clear(block(file, pageSize)); return file }},
		{"a misplaced page", 30, func(file []byte) []byte { copy(block(file, pageSize), block(file, pageSize)); return file }},
		{"truncation", 30, func(file []byte) []byte { return file[:random.IntN(len(file))] }},
		{"truncation between sectors", 30, func(file []byte) []byte { return file[:random.IntN(len(file)/sectorSize)*sectorSize] }},
	} {
		t.Run(test.name, func(t *testing.T) {
			path, want := used(t)
			good, refused := readLog(t, path), 0
			for round := range test.rounds {
				name := segmentName(firstSector + shortSegment*uint64(round%2))
				bad := test.damage(slices.Clone(good[name]))
				writeLog(t, path, good)
				writeFile(t, path, name, bad)
				d, err := Open(path)
				if err != nil {
					refused++
					require.ErrorContains(t, err, "is damaged", "round %d", round)
					require.True(t, bytes.Equal(bad, readFile(t, path, name)), "round %d changed the file", round)
					continue
				}
				require.Equal(t, want, load(t, d), "round %d", round)
				// Harmless also means that it cannot spoil a later write.
				require.NoError(t, d.Append(want.State, want.Entries[1:]))
				require.Equal(t, want, load(t, d), "round %d", round)
				require.NoError(t, d.Close())
			}
			require.Positive(t, refused)
		})
	}
}

// lastWrite makes one more write, of several sectors, and returns the bytes that it took.
func lastWrite(t *testing.T, path string, data []byte) (name string, from, to int) {
	d := open(t, path)
	start := d.log.next
	require.NoError(t, d.Append(HardState{Term: 3}, []Entry{{Index: 103, Term: 3, Data: data}}))
	require.NoError(t, d.Close())
	s := d.log.opened
	return s.name(), int(start-s.first) * sectorSize, int(d.log.next-s.first) * sectorSize
}

func TestDamageToTheLastWriteIsNotTakenForATear(t *testing.T) {
	path, _ := used(t)
	zeros := make([]byte, 4*sectorSize)
	name, from, to := lastWrite(t, path, zeros)
	good := readFile(t, path, name)
	for at := from; at < to; at += sectorSize {
		for _, spoil := range []func([]byte){
			func(rest []byte) { rest[sectorSize/2] ^= 1 },
			func(rest []byte) { clear(rest[:sectorSize]) },
			func(rest []byte) { clear(rest) },
		} {
			bad := slices.Clone(good)
			spoil(bad[at:])
			writeFile(t, path, name, bad)
			requireRefused(t, path, "fails its checksum")
		}
	}
	writeFile(t, path, name, good)
	require.Equal(t, zeros, load(t, open(t, path)).Entries[92].Data)
}

// Each sector here passes its own checksum, as after a write that the disk lost.
func TestRefusesALostWriteBeforeTheLast(t *testing.T) {
	path, _ := used(t)
	d := open(t, path)
	from, to := d.log.oldest(), d.log.next
	require.NoError(t, d.Close())
	lastWrite(t, path, nil)
	good := readLog(t, path)
	for number := from; number < to; number++ {
		s := d.log.segments[(number-firstSector)/shortSegment]
		bad, place := slices.Clone(good[s.name()]), number-s.first
		copy(bad[place*sectorSize:], sector{}.appendTo(nil, place))
		writeFile(t, path, s.name(), bad)
		requireRefused(t, path, "missing or out of date")
		writeFile(t, path, s.name(), good[s.name()])
	}
}

func TestRefusesMissingAndStaleSegments(t *testing.T) {
	d := open(t, t.TempDir())
	stale := map[string][]byte{}
	for index := uint64(1); len(d.log.segments) < 4; index++ {
		require.NoError(t, d.Append(HardState{}, entries(index, 1, 1, 10_000)))
		if name := d.log.opened.name(); stale[name] == nil {
			stale[name] = readFile(t, d.path, name)
		}
	}
	require.NoError(t, d.Close())
	good := readLog(t, d.path)
	for _, s := range d.log.segments {
		require.NoError(t, os.Remove(filepath.Join(d.path, s.name())))
		requireRefused(t, d.path, "missing")
		if s != d.log.opened {
			writeFile(t, d.path, s.name(), stale[s.name()])
			requireRefused(t, d.path, "out of date")
		}
		writeLog(t, d.path, good)
	}
}

func TestRefusesTheLossOfASegmentThatHoldsOnlyTheLastWrite(t *testing.T) {
	d := open(t, t.TempDir())
	for d.log.opened.first <= firstSector {
		require.NoError(t, d.Append(HardState{Term: d.log.next}, nil))
	}
	require.NoError(t, d.Close())
	require.NoError(t, os.Remove(d.file(d.log.opened.name())))
	requireRefused(t, d.path, d.log.opened.name()+" is missing")
}
