package diskstore

import (
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// A batch changes the active layer at once. Nobody can look until it is committed.
type batch struct {
	rows    *rows
	active  *layer
	failure error // set by rows.look
}

func (r *rows) NewBatch() store.Batch {
	r.batch = &batch{rows: r, active: r.stack()[0]}
	return r.batch
}

func (b *batch) Commit() error {
	b.rows.batch = nil
	return b.failure
}

func (b *batch) Stats() store.Stats { return b.rows.stats }

func (b *batch) Get(id protocol.RowID) (row protocol.Row, found bool) {
	if b.failure == nil {
		row, found, _ = b.rows.Get(id)
	}
	return row, found
}

// Put reads the old row first. The caller wants it, and the statistics need it.
func (b *batch) Put(row protocol.Row) (old protocol.Row, found bool) {
	if old, found = b.Get(row.ID()); found {
		b.unlist(old)
	}
	if b.failure != nil {
		return old, false
	}
	b.rows.stats.Count(row, +1)
	b.active.set(entry{rowKey(row.ID()), rowValue(row)})
	if row.Column != protocol.ValueColumn {
		b.active.set(entry{indexKey(row), indexValue})
	}
	return old, found
}

func (b *batch) Append(row protocol.Row) {
	old, _ := b.Get(row.ID())
	row.Value = old.Value + row.Value
	b.Put(row)
}

func (b *batch) Delete(id protocol.RowID) (old protocol.Row, found bool) {
	if old, found = b.Get(id); found {
		b.unlist(old)
		b.active.set(entry{key: rowKey(id)})
	}
	return old, found
}

// unlist takes a row out of the statistics and the index.
func (b *batch) unlist(row protocol.Row) {
	b.rows.stats.Count(row, -1)
	if row.Column != protocol.ValueColumn {
		b.active.set(entry{key: indexKey(row)})
	}
}

// DeleteRange reads the rows, to count them, but records only their range. Pebble then
// drops whole files, and the next step does not pass over a deletion for each row.
func (b *batch) DeleteRange(span keyspace.Span, limit int) (deleted int) {
	if b.failure != nil {
		return 0
	}
	doomed, size := rangeOf(span), 0
	var extras []protocol.Row // The layer must not change while it is being read.
	for row, err := range b.rows.Rows(span) {
		if err != nil {
			return 0
		}
		if deleted == limit {
			doomed.end = rowKey(row.ID())
			break
		}
		deleted++
		size += row.Size()
		if row.Column == protocol.ValueColumn {
			b.unlist(row)
		} else {
			extras = append(extras, row)
		}
	}
	for _, row := range extras {
		b.unlist(row)
	}
	if deleted > 0 {
		b.active.drop(doomed, size)
	}
	return deleted
}
