package server

import (
	"strings"

	"github.com/google/btree"

	"shardkv/internal/protocol"
)

const largeValueBytes = 32 << 10

// A growth is a large value that is being appended to. Every version of it shares
// one buffer, so an Append neither copies the value nor leaves an old copy for an
// unsent reply to keep alive.
type growth struct {
	key    string
	buffer *strings.Builder // has the record's data
	tag    uint64           // the one in the buffer is an older version's
}

func newGrowths() *btree.BTreeG[growth] {
	return btree.NewG(16, func(a, b growth) bool { return a.key < b.key })
}

// extend stores item with its value added to the end of old, the current one.
func (s *store) extend(old string, item protocol.Row) {
	if len(old) < largeValueBytes {
		item.Value = old + item.Value
		s.put(item)
		return
	}
	g, growing := s.growths.Get(growth{key: item.Key})
	r, _ := s.items.Get(probe(item.Key))
	if !growing {
		g.buffer = &strings.Builder{}
		g.buffer.Grow(len(r.data) + len(item.Value))
		g.buffer.WriteString(r.data)
	}
	g.buffer.WriteString(item.Value)
	r.data, s.bytes = g.buffer.String(), s.bytes+len(item.Value)
	s.items.ReplaceOrInsert(r)
	s.growths.ReplaceOrInsert(growth{r.key(), g.buffer, item.Tag})
}

// item returns what a record of this store stands for.
func (s store) item(r record) protocol.Row {
	item := r.unpack()
	if len(item.Value) >= largeValueBytes {
		if g, growing := s.growths.Get(growth{key: item.Key}); growing {
			item.Tag = g.tag
		}
	}
	return item
}

// forget is item for a record that has just left the tree.
func (s *store) forget(r record) protocol.Row {
	item := s.item(r)
	if s.bytes -= item.Size(); len(item.Value) >= largeValueBytes {
		s.growths.Delete(growth{key: item.Key})
	}
	return item
}
