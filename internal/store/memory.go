package store

import (
	"cmp"
	"iter"
	"strings"
	"sync"

	"github.com/google/btree"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	// Wide nodes make the tree shallow, and each level costs cache misses.
	treeDegree = 128
	// Append copies a value that is smaller than this, and keeps a buffer for a larger one.
	largeValueBytes = 32 << 10
)

// memory is the default Store: a B-tree. It never fails.
type memory struct {
	tree
	extras  *btree.BTreeG[extra]
	stats   Stats
	cloning sync.Mutex // Two readers may ask for a snapshot at once.
}

// A tree is the rows. A clone of it is a Snapshot.
type tree struct {
	records *btree.BTreeG[record]
	buffers *btree.BTreeG[appendBuffer]
}

// An extra lists a row that is not a value.
type extra struct {
	tag    uint64
	key    string
	column protocol.Column
}

func (a extra) less(b extra) bool {
	if order := cmp.Or(cmp.Compare(a.column, b.column), cmp.Compare(a.tag, b.tag)); order != 0 {
		return order < 0
	}
	return a.key < b.key
}

// An appendBuffer holds a large value that is being appended to. Every version
// of the value shares the buffer. So an Append neither copies the value, nor
// leaves an old copy for an unsent reply to keep alive.
type appendBuffer struct {
	record record           // only says which row this is
	data   *strings.Builder // the record's data, with room to grow
	tag    uint64           // The tag inside data is that of an older version.
}

// NewMemory returns an empty Store in memory.
func NewMemory() Store {
	return &memory{extras: btree.NewG(32, extra.less), tree: tree{
		records: btree.NewG(treeDegree, record.less),
		buffers: btree.NewG(16, func(a, b appendBuffer) bool { return a.record.less(b.record) }),
	}}
}

func (t tree) Get(id protocol.RowID) (protocol.Row, bool, error) {
	r, found := t.records.Get(searchFor(id))
	if !found {
		return protocol.Row{}, false, nil
	}
	return t.rowOf(r), true, nil
}

func (t tree) rowOf(r record) protocol.Row {
	row := r.unpack()
	if len(row.Value) >= largeValueBytes {
		if buffer, found := t.buffers.Get(appendBuffer{record: r}); found {
			row.Tag = buffer.tag
		}
	}
	return row
}

func (t tree) Rows(spans ...keyspace.Span) iter.Seq2[protocol.Row, error] {
	return func(yield func(protocol.Row, error) bool) {
		more := true
		for _, span := range spans {
			t.visit(span, func(r record) bool {
				more = yield(t.rowOf(r), nil)
				return more
			})
			if !more {
				return
			}
		}
	}
}

// visit calls f with each record of span, until f returns false.
func (t tree) visit(span keyspace.Span, f func(record) bool) {
	// A bound is in upper case, and of all the keys at one position that one sorts first.
	start := searchFor(protocol.RowID{Key: span.Start})
	if span.End == "" {
		t.records.AscendGreaterOrEqual(start, f)
	} else {
		t.records.AscendRange(start, searchFor(protocol.RowID{Key: span.End}), f)
	}
}

func (tree) Close() {}

// Snapshot takes constant time. The two trees share their nodes, and the store
// copies a node before it changes it.
func (m *memory) Snapshot() Snapshot {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return tree{m.records.Clone(), m.buffers.Clone()}
}

func (m *memory) Extras(from protocol.Row) iter.Seq2[protocol.Row, error] {
	return func(yield func(protocol.Row, error) bool) {
		m.extras.AscendGreaterOrEqual(extra{from.Tag, from.Key, from.Column}, func(e extra) bool {
			return yield(protocol.Row{Key: e.key, Column: e.column, Tag: e.tag}, nil)
		})
	}
}

func (m *memory) Stats() Stats    { return m.stats }
func (m *memory) NewBatch() Batch { return memoryBatch{m} }
func (m *memory) Close() error    { return nil }

// A memoryBatch changes the tree at once. Nobody can look until it is committed.
type memoryBatch struct{ *memory }

func (memoryBatch) Commit() error { return nil }

func (b memoryBatch) Get(id protocol.RowID) (protocol.Row, bool) {
	row, found, _ := b.tree.Get(id)
	return row, found
}

func (b memoryBatch) Put(row protocol.Row) (old protocol.Row, found bool) {
	next := pack(row)
	r, found := b.records.ReplaceOrInsert(next)
	if found {
		old = b.forget(r)
	}
	b.stats.Count(row, +1)
	if row.Column != protocol.ValueColumn {
		b.extras.ReplaceOrInsert(extra{row.Tag, next.key(), row.Column})
	}
	return old, found
}

func (b memoryBatch) Delete(id protocol.RowID) (old protocol.Row, found bool) {
	r, found := b.records.Delete(searchFor(id))
	if !found {
		return protocol.Row{}, false
	}
	return b.forget(r), true
}

func (b memoryBatch) DeleteRange(span keyspace.Span, limit int) int {
	// The tree must not change while it is being visited.
	var ids []protocol.RowID
	b.visit(span, func(r record) bool {
		if len(ids) == limit {
			return false
		}
		ids = append(ids, r.id())
		return true
	})
	for _, id := range ids {
		b.Delete(id)
	}
	return len(ids)
}

func (b memoryBatch) Append(row protocol.Row) {
	r, found := b.records.Get(searchFor(row.ID()))
	if !found {
		b.Put(row)
		return
	}
	if old := r.unpack().Value; len(old) < largeValueBytes || row.Column != protocol.ValueColumn {
		row.Value = old + row.Value
		b.Put(row)
		return
	}
	buffer, found := b.buffers.Get(appendBuffer{record: r})
	if !found {
		buffer.data = &strings.Builder{}
		buffer.data.Grow(len(r.data) + len(row.Value))
		buffer.data.WriteString(r.data)
	}
	buffer.data.WriteString(row.Value)
	r.data = buffer.data.String()
	b.records.ReplaceOrInsert(r)
	b.buffers.ReplaceOrInsert(appendBuffer{r, buffer.data, row.Tag})
	b.stats.Bytes += len(row.Value)
}

// forget returns the row of a record that has just left the tree.
func (m *memory) forget(r record) protocol.Row {
	row := m.rowOf(r)
	m.stats.Count(row, -1)
	if len(row.Value) >= largeValueBytes {
		m.buffers.Delete(appendBuffer{record: r})
	}
	if row.Column != protocol.ValueColumn {
		m.extras.Delete(extra{row.Tag, row.Key, row.Column})
	}
	return row
}
