package store

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// Keys of these bytes, and of lengths around a record's prefix, are the ones that it could misorder.
func awkwardKey(random *rand.Rand) string {
	key := []byte(strings.Repeat("a", []int{0, 6, 10}[random.IntN(3)]))
	for range 1 + random.IntN(4) {
		key = append(key, "\x00Aa_\xff"[random.IntN(5)])
	}
	return string(key)
}

func collect(t *testing.T, rows iter.Seq2[protocol.Row, error]) (all []protocol.Row) {
	for row, err := range rows {
		require.NoError(t, err)
		all = append(all, row)
	}
	return all
}

func change(t testing.TB, s Store, edit func(Batch)) {
	batch := s.NewBatch()
	edit(batch)
	require.NoError(t, batch.Commit())
}

func inStoreOrder(a, b protocol.Row) int {
	return cmp.Or(strings.Compare(keyspace.Position(a.Key), keyspace.Position(b.Key)), strings.Compare(a.Key, b.Key), cmp.Compare(a.Column, b.Column))
}

func TestTheStoreKeepsTheKeyspacesOrderAndItsSize(t *testing.T) {
	random, s, model := rand.New(rand.NewPCG(1, 2)), NewMemory(), map[protocol.RowID]protocol.Row{}
	for i := range 3000 {
		row := protocol.Row{
			Key: awkwardKey(random), Column: protocol.Column(random.IntN(2)),
			Value: strings.Repeat("v", random.IntN(3)*largeValueBytes/2), Tag: uint64(i),
		}
		change(t, s, func(b Batch) {
			switch random.IntN(4) {
			case 0:
				b.Delete(row.ID())
				delete(model, row.ID())
			case 1:
				b.Append(row)
				row.Value = model[row.ID()].Value + row.Value
				model[row.ID()] = row
			default:
				b.Put(row)
				model[row.ID()] = row
			}
		})
		if i%100 != 0 {
			continue
		}
		span := keyspace.Span{Start: keyspace.Position(awkwardKey(random)), End: keyspace.Position(awkwardKey(random))}
		var want []protocol.Row
		stats := Stats{Rows: len(model)}
		for _, row := range slices.SortedFunc(maps.Values(model), inStoreOrder) {
			stats.Bytes += row.Size()
			if row.Column == protocol.ValueColumn {
				stats.Keys++
			}
			if span.Contains(row.Key) {
				want = append(want, row)
			}
		}
		require.Equal(t, want, collect(t, s.Rows(span)), "in %v", span)
		require.Equal(t, stats, s.Stats())
	}
}

func TestDeleteRangeTakesEveryColumnUpToItsLimit(t *testing.T) {
	s := NewMemory()
	rows := []protocol.Row{{Key: "a"}, {Key: "a", Column: 1}, {Key: "b", Column: 7}, {Key: "c"}}
	change(t, s, func(b Batch) {
		for _, row := range rows {
			b.Put(row)
		}
	})
	require.Equal(t, []protocol.Row{rows[0], rows[3]}, collect(t, Values(s, keyspace.Span{})))
	change(t, s, func(b Batch) { require.Equal(t, 2, b.DeleteRange(keyspace.Span{End: "C"}, 2)) })
	require.Equal(t, rows[2:], collect(t, s.Rows(keyspace.Span{})))
	change(t, s, func(b Batch) { require.Equal(t, 1, b.DeleteRange(keyspace.Span{End: "C"}, 2)) })
	require.Equal(t, rows[3:], collect(t, s.Rows(keyspace.Span{})))
}

func TestEachVersionOfAGrowingValueHasItsOwnTag(t *testing.T) {
	s, want := NewMemory(), protocol.Row{Key: "log", Value: strings.Repeat("v", largeValueBytes-2)}
	change(t, s, func(b Batch) { b.Put(want) })
	var readers []Reader
	var versions []protocol.Row
	for range 5 {
		readers, versions = append(readers, s.Snapshot()), append(versions, want)
		change(t, s, func(b Batch) { b.Append(protocol.Row{Key: "log", Value: "+", Tag: want.Tag + 1}) })
		want.Value, want.Tag = want.Value+"+", want.Tag+1
	}
	fresh := protocol.Row{Key: "log", Value: want.Value, Tag: 99}
	change(t, s, func(b Batch) {
		old, _ := b.Put(fresh)
		require.Equal(t, want, old)
	})
	require.Zero(t, s.(*memory).buffers.Len())
	require.Equal(t, fresh.Size(), s.Stats().Bytes)

	readers, versions = append(readers, s), append(versions, fresh)
	for i, reader := range readers {
		require.Equal(t, versions[i:i+1], collect(t, reader.Rows(keyspace.Span{})))
	}
}

// A key's memory is its record and one allocation, so a column must not widen the record.
func TestARecordIsHalfACacheLine(t *testing.T) {
	require.LessOrEqual(t, reflect.TypeFor[record]().Size(), uintptr(32))
}

func BenchmarkStore(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		batch, keys, value := NewMemory().NewBatch(), make([]string, size), strings.Repeat("v", 100)
		for i := range keys {
			keys[i] = fmt.Sprintf("key:%012x", rand.Uint64()>>16)
			batch.Put(protocol.Row{Key: keys[i], Value: value})
		}
		for name, use := range map[string]func(key string) (protocol.Row, bool){
			"Get": func(key string) (protocol.Row, bool) { return batch.Get(protocol.RowID{Key: key}) },
			"Put": func(key string) (protocol.Row, bool) { return batch.Put(protocol.Row{Key: key, Value: value}) },
		} {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if _, found := use(keys[i%size]); !found {
						b.Fatalf("%s is missing", keys[i%size])
					}
				}
			})
		}
	}
}
