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
	items *btree.BTreeG[record]
	bytes int // of the keys and values
	// growing has the buffers of large values that are being appended to. Every
	// version of such a value shares one, so an Append neither copies the value
	// nor leaves an old copy for an unsent reply to keep alive.
	growing map[string]*strings.Builder
}

const largeValueBytes = 32 << 10

func newStore() store {
	return store{items: btree.NewG(32, record.less), growing: map[string]*strings.Builder{}}
}

func (s store) len() int { return s.items.Len() }

func (s store) get(key string) (protocol.Item, bool) {
	r, found := s.items.Get(probe(key))
	return r.item(), found
}

func (s *store) put(item protocol.Item) (old protocol.Item, replaced bool) {
	delete(s.growing, item.Key)
	return s.insert(newRecord(item.Key+item.Value, len(item.Key), item.Tag))
}

func (s *store) insert(r record) (protocol.Item, bool) {
	old, replaced := s.items.ReplaceOrInsert(r)
	s.bytes += len(r.data) - len(old.data)
	return old.item(), replaced
}

// extend stores item with its value added to the end of old, the current one.
func (s *store) extend(old string, item protocol.Item) {
	buffer := s.growing[item.Key]
	if buffer == nil {
		buffer = &strings.Builder{}
		buffer.Grow(item.Size() + len(old))
		buffer.WriteString(item.Key)
		buffer.WriteString(old)
	}
	if buffer.WriteString(item.Value); buffer.Len() >= largeValueBytes {
		s.growing[item.Key] = buffer
	}
	s.insert(newRecord(buffer.String(), len(item.Key), item.Tag))
}

func (s *store) delete(key string) (protocol.Item, bool) {
	delete(s.growing, key)
	old, found := s.items.Delete(probe(key))
	s.bytes -= len(old.data)
	return old.item(), found
}

// clone returns a copy for reading. It takes constant time, and counts as a
// write: the two trees share their nodes until this one changes them.
func (s store) clone() store { return store{items: s.items.Clone()} }

// within yields the items of the spans, in order.
func (s store) within(spans ...keyspace.Span) iter.Seq[protocol.Item] {
	return func(yield func(protocol.Item) bool) {
		more := true
		visit := func(r record) bool { more = yield(r.item()); return more }
		for i := 0; more && i < len(spans); i++ {
			// Of all the keys at one position, the upper-case one sorts first.
			if start, end := spans[i].Start, spans[i].End; end == "" {
				s.items.AscendGreaterOrEqual(probe(start), visit)
			} else {
				s.items.AscendRange(probe(start), probe(end), visit)
			}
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
	keys := make([]string, 0, min(limit, sweepBatch))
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
