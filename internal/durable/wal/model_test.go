//go:build !race

package wal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A model is what a Disk should hold, kept the naive way.
type model struct{ Contents }

func (m *model) last() uint64 { return m.Snapshot + uint64(len(m.Entries)) }

func (m *model) keep(wanted func(index uint64) bool) {
	m.Entries = append([]Entry(nil), slices.DeleteFunc(m.Entries, func(e Entry) bool { return !wanted(e.Index) })...)
}

func TestDirectoryAgreesWithAModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			d := open(t, t.TempDir())
			var m model
			for step := range uint64(150) {
				state := HardState{Term: step, Vote: random.Uint64(), Commit: random.Uint64()}
				switch choice := random.IntN(20); choice {
				case 0:
					m.Identity = Identity{Role: "server", Name: fmt.Sprint("\x00\xff", step), MemberID: random.Uint64()}
					require.NoError(t, d.SetIdentity(m.Identity))
				case 1, 2:
					d = reopen(t, d)
				case 3, 4:
					index := m.Snapshot + 1 + random.Uint64N(uint64(len(m.Entries))+3)
					keepLater := random.IntN(4) > 0
					require.NoError(t, d.WriteSnapshot(index, text(fmt.Sprint(index))))
					require.NoError(t, d.UseSnapshot(state, index, keepLater))
					m.State, m.Snapshot = state, index
					m.keep(func(i uint64) bool { return keepLater && i > index })
					require.Equal(t, []string{formatName, snapshotName(index)}, besideLog(t, d))
					require.Equal(t, fmt.Sprint(index), readSnapshot(t, d, index))
				default:
					first := m.last() + 1
					if choice < 9 {
						first -= random.Uint64N(uint64(len(m.Entries)) + 1)
					}
					batch := randomEntries(random, first, step)
					require.NoError(t, d.Append(state, batch))
					m.keep(func(i uint64) bool { return len(batch) == 0 || i < first })
					m.State, m.Entries = state, append(m.Entries, batch...)
				}
				require.Equal(t, m.Contents, load(t, d), "step %d", step)
			}
		})
	}
}

// randomEntries ends records all over a sector, and makes some longer than a segment.
func randomEntries(random *rand.Rand, first, term uint64) (batch []Entry) {
	large := []int{pieceSize, pageSize, shortSegment * pieceSize / 2, shortSegment * pieceSize, 3 * shortSegment * pieceSize}
	for i := range random.Uint64N(12) {
		size := random.IntN(4) * random.IntN(200)
		if random.IntN(20) == 0 {
			size = large[random.IntN(len(large))]
		}
		batch = append(batch, entries(first+i, term, 1, size)...)
	}
	return batch
}
