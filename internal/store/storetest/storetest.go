// Package storetest has the tests that every store must pass.
package storetest

import (
	"cmp"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// CompareWithModel makes random changes to an empty store and to a map, and compares the two.
// between is called between changes, for the store to do what it does in the background.
func CompareWithModel(t *testing.T, seed uint64, s store.Store, between func(*rand.Rand)) {
	random, want := rand.New(rand.NewPCG(seed, 0)), model{}
	old, wasThen := s.Snapshot(), model{}
	defer func() { old.Close() }()
	for step := range 3000 {
		batch := s.NewBatch()
		change(t, random, batch, want)
		require.Equal(t, want.stats(), batch.Stats())
		require.NoError(t, batch.Commit())
		between(random)
		if step%50 != 0 {
			continue
		}
		require.Equal(t, want.stats(), s.Stats())
		compare(t, random, s, want)
		compare(t, random, old, wasThen)
		from := randomRow(random)
		require.Equal(t, want.extras(from), collect(t, s.Extras(from)))
		if random.IntN(3) == 0 {
			old.Close()
			old, wasThen = s.Snapshot(), maps.Clone(want)
		}
	}
}

func change(t *testing.T, random *rand.Rand, batch store.Batch, want model) {
	row := randomRow(random)
	before, existed := want[row.ID()]
	requireOld := func(old protocol.Row, found bool) {
		require.Equal(t, existed, found)
		require.True(t, before == old, "the old row of %q", row.Key)
	}
	switch choice := random.IntN(100); {
	case choice < 2:
		span, limit := randomSpan(random), random.IntN(30)
		doomed := want.rows(span)
		doomed = doomed[:min(limit, len(doomed))]
		require.Equal(t, len(doomed), batch.DeleteRange(span, limit))
		for _, gone := range doomed {
			delete(want, gone.ID())
		}
	case choice < 25:
		requireOld(batch.Delete(row.ID()))
		delete(want, row.ID())
	case choice < 45:
		batch.Append(row)
		row.Value = before.Value + row.Value
		want[row.ID()] = row
	default:
		requireOld(batch.Put(row))
		want[row.ID()] = row
	}
	before, existed = want[row.ID()]
	requireOld(batch.Get(row.ID()))
}

func compare(t *testing.T, random *rand.Rand, got store.Reader, want model) {
	// A scan may begin at any key, and not only at a position.
	spans := []keyspace.Span{randomSpan(random), {Start: awkwardKey(random)}}
	require.True(t, slices.Equal(slices.Concat(want.rows(spans[0]), want.rows(spans[1])), collect(t, got.Rows(spans...))), "in %q", spans)
	for row, err := range got.Rows(keyspace.Span{}, keyspace.Span{}) {
		require.NoError(t, err)
		require.True(t, want.rows(keyspace.Span{})[0] == row)
		break // A reader may stop early.
	}
	for range 20 {
		id := randomRow(random).ID()
		row, found, err := got.Get(id)
		require.NoError(t, err)
		wanted, exists := want[id]
		require.True(t, found == exists && row == wanted, "%q", id.Key)
	}
}

// Keys of these bytes, and of lengths around a machine word, are the ones that a store could misorder.
func awkwardKey(random *rand.Rand) string {
	key := []byte(strings.Repeat("a", []int{0, 6, 10}[random.IntN(3)]))
	for range 1 + random.IntN(4) {
		key = append(key, "\x00Aa_\xff"[random.IntN(5)])
	}
	return string(key)
}

func randomSpan(random *rand.Rand) keyspace.Span {
	return keyspace.Span{Start: keyspace.Position(awkwardKey(random)), End: keyspace.Position(awkwardKey(random))}
}

func randomRow(random *rand.Rand) protocol.Row {
	size := []int{0, 1, 100, 20 << 10}[random.IntN(4)]
	return protocol.Row{Key: awkwardKey(random), Column: protocol.Column(random.IntN(3)), Value: strings.Repeat("v", size), Tag: random.Uint64N(50) << 56}
}

func collect(t *testing.T, rows iter.Seq2[protocol.Row, error]) (all []protocol.Row) {
	for row, err := range rows {
		require.NoError(t, err)
		all = append(all, row)
	}
	return all
}

type model map[protocol.RowID]protocol.Row

func (m model) stats() (stats store.Stats) {
	for id, row := range m {
		stats.Rows++
		stats.Bytes += len(id.Key) + len(row.Value)
		if id.Column == protocol.ValueColumn {
			stats.Keys++
		}
	}
	return stats
}

func (m model) rows(span keyspace.Span) (rows []protocol.Row) {
	for _, row := range m {
		if !keyspace.Less(row.Key, span.Start) && span.EndsAfter(row.Key) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b protocol.Row) int {
		return cmp.Or(keyspace.Compare(a.Key, b.Key), strings.Compare(a.Key, b.Key), cmp.Compare(a.Column, b.Column))
	})
	return rows
}

func (m model) extras(from protocol.Row) (rows []protocol.Row) {
	order := func(a, b protocol.Row) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Tag, b.Tag), strings.Compare(a.Key, b.Key))
	}
	for _, row := range m {
		if row.Column != protocol.ValueColumn && order(row, from) >= 0 {
			row.Value = ""
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, order)
	return rows
}
