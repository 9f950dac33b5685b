package store

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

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
	large, _ := s.(*memory).large.Min()
	require.Nil(t, large.buffer)
	require.Equal(t, fresh.Size(), s.Stats().Bytes)

	readers, versions = append(readers, s), append(versions, fresh)
	for i, reader := range readers {
		require.Equal(t, versions[i:i+1], collect(t, reader.Rows(keyspace.Span{})))
	}
	change(t, s, func(b Batch) { b.Delete(fresh.ID()) })
	require.Zero(t, s.(*memory).large.Len())
}

func TestTheLongestKeyFitsWithAValueOfAnySize(t *testing.T) {
	s := NewMemory()
	for _, size := range []int{0, largeValueBytes - 1, largeValueBytes, protocol.SharedBytes + 1, 1} {
		row := protocol.Row{Key: strings.Repeat("k", maxKeyLength), Column: 255, Tag: 7, Value: strings.Repeat("v", size)}
		change(t, s, func(b Batch) { b.Put(row) })
		require.Equal(t, []protocol.Row{row}, collect(t, s.Rows(keyspace.Span{})))
	}
}

// A key's memory is its record and one allocation, so a column must not widen the record.
func TestARecordIsThreeWords(t *testing.T) {
	require.LessOrEqual(t, reflect.TypeFor[record]().Size(), uintptr(24))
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
