package store

import (
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A Change is what has just happened to one row.
type Change struct {
	Row     protocol.Row // as it is now, or only its key and column if it is gone. After an Append, Value is the new end.
	Exists  bool
	Existed bool   // It is false after an Append, which does not look.
	OldTag  uint64 // if it existed
}

// A Watcher is a Batch that reports its changes to some hooks.
type Watcher struct {
	Batch
	Hooks  []func(Change)
	source Source
}

// Watch opens a batch on s, and returns it with w around it.
func (w *Watcher) Watch(s Store) Batch {
	w.Batch, w.source = s.NewBatch(), s
	return w
}

func (w *Watcher) report(change Change) {
	for _, hook := range w.Hooks {
		hook(change)
	}
}

// Put implements Batch.
func (w *Watcher) Put(row protocol.Row) (old protocol.Row, found bool) {
	old, found = w.Batch.Put(row)
	w.report(Change{Row: row, Exists: true, Existed: found, OldTag: old.Tag})
	return old, found
}

// Append implements Batch.
func (w *Watcher) Append(row protocol.Row) {
	w.Batch.Append(row)
	w.report(Change{Row: row, Exists: true})
}

// Delete implements Batch.
func (w *Watcher) Delete(id protocol.RowID) (old protocol.Row, found bool) {
	old, found = w.Batch.Delete(id)
	if found {
		w.reportGone(old)
	}
	return old, found
}

func (w *Watcher) reportGone(old protocol.Row) {
	w.report(Change{Row: protocol.Row{Key: old.Key, Column: old.Column}, Existed: true, OldTag: old.Tag})
}

// DeleteRange reports only the rows of other columns than the value. Most stores
// have none, and then it need not look.
func (w *Watcher) DeleteRange(span keyspace.Span, limit int) int {
	if stats := w.Stats(); stats.Rows > stats.Keys {
		visited := 0
		for row, err := range w.source.Rows(span) {
			if err != nil || visited == limit {
				break // An error fails the batch too.
			}
			visited++
			if row.Column != protocol.ValueColumn {
				w.reportGone(row)
			}
		}
	}
	return w.Batch.DeleteRange(span, limit)
}

// ReportExtraRows tells a hook of each row in the columns from first on, as if it had just been put.
func ReportExtraRows(s Source, first protocol.Column, hook func(Change)) error {
	for listed, err := range s.Extras(protocol.Row{Column: first}) {
		if err != nil {
			return err
		}
		row, found, err := s.Get(listed.ID())
		if err != nil {
			return err
		}
		hook(Change{Row: row, Exists: found})
	}
	return nil
}
