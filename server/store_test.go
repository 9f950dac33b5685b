package server

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// Keys of these bytes, and of lengths around a record's head, are the ones that it could misorder.
func awkwardKey(random *rand.Rand) string {
	key := []byte(strings.Repeat("a", []int{0, 6, 10}[random.IntN(3)]))
	for range 1 + random.IntN(4) {
		key = append(key, "\x00Aa_\xff"[random.IntN(5)])
	}
	return string(key)
}

func TestStoreKeepsTheKeyspacesOrderAndItsSize(t *testing.T) {
	random, s, model, tags := rand.New(rand.NewPCG(1, 2)), newStore(), map[string]string{}, map[string]uint64{}
	for i := range 3000 {
		item := protocol.Row{Key: awkwardKey(random), Value: strings.Repeat("v", random.IntN(3)*largeValueBytes/16), Tag: uint64(i)}
		switch tags[item.Key] = item.Tag; random.IntN(4) {
		case 0:
			s.delete(item.Key)
			delete(model, item.Key)
		case 1:
			s.extend(model[item.Key], item)
			model[item.Key] += item.Value
		default:
			s.put(item)
			model[item.Key] = item.Value
		}
		if i%100 != 0 {
			continue
		}
		span := keyspace.Span{Start: keyspace.Position(awkwardKey(random)), End: keyspace.Position(awkwardKey(random))}
		var want, got []protocol.Row
		size := 0
		for _, key := range slices.SortedFunc(maps.Keys(model), byPositionThenBytes) {
			if size += len(key) + len(model[key]); span.Contains(key) {
				want = append(want, protocol.Row{Key: key, Value: model[key], Tag: tags[key]})
			}
		}
		got = slices.Collect(s.within(span))
		require.Equal(t, want, got, "in %v", span)
		require.Equal(t, size, s.bytes)
	}
}

func TestEachVersionOfAGrowingValueHasItsOwnTag(t *testing.T) {
	s, want := newStore(), protocol.Row{Key: "log", Value: strings.Repeat("v", largeValueBytes-2)}
	s.put(want)
	var clones []store
	var versions []protocol.Row
	for range 5 {
		clones, versions = append(clones, s.clone()), append(versions, want)
		s.extend(want.Value, protocol.Row{Key: "log", Value: "+", Tag: want.Tag + 1})
		want.Value, want.Tag = want.Value+"+", want.Tag+1
	}
	fresh := protocol.Row{Key: "log", Value: want.Value, Tag: 99}
	old, _ := s.put(fresh)
	require.Equal(t, want, old)
	require.Zero(t, s.growths.Len())
	require.Equal(t, fresh.Size(), s.bytes)

	clones, versions = append(clones, s), append(versions, fresh)
	for i, clone := range clones {
		require.Equal(t, versions[i:i+1], slices.Collect(clone.within(keyspace.Span{})))
	}
}

func byPositionThenBytes(a, b string) int {
	if order := strings.Compare(keyspace.Position(a), keyspace.Position(b)); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

func BenchmarkStore(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		s, keys, value := newStore(), make([]string, size), strings.Repeat("v", 100)
		for i := range keys {
			keys[i] = fmt.Sprintf("key:%012x", rand.Uint64()>>16)
			s.put(protocol.Row{Key: keys[i], Value: value})
		}
		for name, use := range map[string]func(key string) (protocol.Row, bool){
			"Get": func(key string) (protocol.Row, bool) { return s.get(key) },
			"Put": func(key string) (protocol.Row, bool) { return s.put(protocol.Row{Key: key, Value: value}) },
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
