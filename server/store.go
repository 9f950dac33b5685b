package server

import (
	"iter"

	"github.com/google/btree"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A store is a B-tree ordered by position and then by key, so a span is one
// contiguous run and a move costs only what it moves. It has no lock of its own.
type store struct {
	items   *btree.BTreeG[record]
	bytes   int                   // of the keys and values
	growths *btree.BTreeG[growth] // see extend
}

// Wide nodes make the tree shallow, and each level costs cache misses.
const treeDegree = 128

func newStore() store {
	return store{items: btree.NewG(treeDegree, record.less), growths: newGrowths()}
}

func (s store) len() int { return s.items.Len() }

func (s store) get(key string) (protocol.Row, bool) {
	r, found := s.items.Get(probe(key))
	return s.item(r), found
}

func (s *store) put(item protocol.Row) (old protocol.Row, replaced bool) {
	r, replaced := s.items.ReplaceOrInsert(pack(item))
	s.bytes += item.Size()
	return s.forget(r), replaced
}

func (s *store) delete(key string) (old protocol.Row, found bool) {
	r, found := s.items.Delete(probe(key))
	return s.forget(r), found
}

// clone returns a copy for reading. It takes constant time, and counts as a
// write: the two trees share their nodes until this one changes them.
func (s store) clone() store { return store{items: s.items.Clone(), growths: s.growths.Clone()} }

// within yields the items of the spans, in order.
func (s store) within(spans ...keyspace.Span) iter.Seq[protocol.Row] {
	return func(yield func(protocol.Row) bool) {
		more := true
		visit := func(r record) bool { more = yield(s.item(r)); return more }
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
