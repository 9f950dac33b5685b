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
	readAhead  = 16 // records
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
	large   *btree.BTreeG[largeValue]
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

// A largeValue is kept beside its record, so that storing it need not copy it.
type largeValue struct {
	record record // only says which row this is
	value  string
	// buffer is the value with room to grow, once it has been appended to. Every later
	// version shares the buffer. So an Append neither copies the value, nor leaves an
	// old copy for an unsent reply to keep alive.
	buffer *strings.Builder
}

// NewMemory returns an empty Store in memory.
func NewMemory() Store {
	return &memory{extras: btree.NewG(32, extra.less), tree: tree{
		records: btree.NewG(treeDegree, record.less),
		large:   btree.NewG(16, func(a, b largeValue) bool { return a.record.less(b.record) }),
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
	if r.isLarge() {
		large, _ := t.large.Get(largeValue{record: r})
		row.Value = large.value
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
	// Each record's data is a cache miss. Touching several in a row lets those overlap.
	var ahead [readAhead]record
	count := 0
	flush := func() bool {
		records := ahead[:count]
		count = 0 // So once f has returned false, the last flush finds nothing.
		touch(records)
		for _, r := range records {
			if !f(r) {
				return false
			}
		}
		return true
	}
	gather := func(r record) bool {
		ahead[count] = r
		count++
		return count < readAhead || flush()
	}
	// A bound is in upper case, and of all the keys at one position that one sorts first.
	start := searchFor(protocol.RowID{Key: span.Start})
	if span.End == "" {
		t.records.AscendGreaterOrEqual(start, gather)
	} else {
		t.records.AscendRange(start, searchFor(protocol.RowID{Key: span.End}), gather)
	}
	flush()
}

func (tree) Close() {}

// Snapshot takes constant time. The two trees share their nodes, and the store
// copies a node before it changes it.
func (m *memory) Snapshot() Snapshot {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return tree{m.records.Clone(), m.large.Clone()}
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
	if len(row.Value) >= largeValueBytes && len(row.Value) <= protocol.SharedBytes {
		row.Value = strings.Clone(row.Value) // Otherwise it could keep a whole message alive.
	}
	return b.put(row, nil)
}

// put stores row. If buffer is not nil, it has the row's value, which is large.
func (b memoryBatch) put(row protocol.Row, buffer *strings.Builder) (old protocol.Row, found bool) {
	next := pack(row)
	r, found := b.records.ReplaceOrInsert(next)
	if found {
		old = b.forget(r)
	}
	if next.isLarge() {
		b.large.ReplaceOrInsert(largeValue{next, row.Value, buffer})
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
	large, isLarge := b.large.Get(largeValue{record: searchFor(row.ID())})
	if !isLarge {
		old, _ := b.Get(row.ID())
		row.Value = old.Value + row.Value
		b.Put(row)
		return
	}
	if large.buffer == nil {
		large.buffer = &strings.Builder{}
		large.buffer.Grow(len(large.value) + len(row.Value))
		large.buffer.WriteString(large.value)
	}
	large.buffer.WriteString(row.Value)
	row.Value = large.buffer.String()
	b.put(row, large.buffer)
}

// forget returns the row of a record that has just left the tree.
func (m *memory) forget(r record) protocol.Row {
	row := m.rowOf(r)
	m.stats.Count(row, -1)
	if r.isLarge() {
		m.large.Delete(largeValue{record: r})
	}
	if row.Column != protocol.ValueColumn {
		m.extras.Delete(extra{row.Tag, row.Key, row.Column})
	}
	return row
}
