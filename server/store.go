package server

import (
	"iter"
	"strings"

	"github.com/google/btree"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A store is a B-tree ordered by position and then by key, so a span is one
// contiguous run and a move costs only what it moves. It has no lock of its own.
type store struct {
	items *btree.BTreeG[protocol.Item]
	bytes int // of the keys and values
	// growing has the buffers of large values that are being appended to. Every
	// version of such a value shares one, so an Append neither copies the value
	// nor leaves an old copy for an unsent reply to keep alive.
	growing map[string]*strings.Builder
}

const largeValueBytes = 32 << 10

func newStore() store {
	less := func(a, b protocol.Item) bool { return keyspace.Less(a.Key, b.Key) }
	return store{items: btree.NewG(32, less), growing: map[string]*strings.Builder{}}
}

func (s store) len() int { return s.items.Len() }

func (s store) get(key string) (protocol.Item, bool) { return s.items.Get(protocol.Item{Key: key}) }

func (s *store) put(item protocol.Item) (old protocol.Item, replaced bool) {
	delete(s.growing, item.Key)
	old, replaced = s.items.ReplaceOrInsert(item)
	s.bytes += item.Size() - old.Size()
	return old, replaced
}

// extend stores item with its value added to the end of old, the current one.
func (s *store) extend(old string, item protocol.Item) {
	buffer := s.growing[item.Key]
	if buffer == nil {
		buffer = &strings.Builder{}
		buffer.Grow(len(old) + len(item.Value))
		buffer.WriteString(old)
	}
	buffer.WriteString(item.Value)
	item.Value = buffer.String()
	if s.put(item); buffer.Len() >= largeValueBytes {
		s.growing[item.Key] = buffer
	}
}

func (s *store) delete(key string) (old protocol.Item, found bool) {
	delete(s.growing, key)
	old, found = s.items.Delete(protocol.Item{Key: key})
	s.bytes -= old.Size()
	return old, found
}

// clone returns a copy for reading. It takes constant time, and counts as a
// write: the two trees share their nodes until this one changes them.
func (s store) clone() store { return store{items: s.items.Clone()} }

// within yields the items of the spans, in order.
func (s store) within(spans ...keyspace.Span) iter.Seq[protocol.Item] {
	return func(yield func(protocol.Item) bool) {
		more := true
		for i := 0; more && i < len(spans); i++ {
			// Of all the keys at one position, the upper-case one sorts first.
			s.items.AscendGreaterOrEqual(protocol.Item{Key: spans[i].Start}, func(item protocol.Item) bool {
				if !spans[i].EndsAfter(item.Key) {
					return false
				}
				more = yield(item)
				return more
			})
		}
	}
}

func (s store) count(spans []keyspace.Span) (keys int) {
	for range s.within(spans...) {
		keys++
	}
	return keys
}

// deleteSome deletes up to limit items of span, and returns how many.
func (s *store) deleteSome(span keyspace.Span, limit int) int {
	var keys []string
	for item := range s.within(span) {
		if len(keys) == limit {
			break
		}
		keys = append(keys, item.Key)
	}
	for _, key := range keys {
		s.delete(key)
	}
	return len(keys)
}
