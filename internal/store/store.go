// Package store keeps a server's rows in order: by position, then by key, then
// by column. So a span of the keyspace is one unbroken run of rows, and a move
// costs only as much as it moves.
//
// A store knows nothing of shards. The server decides which rows it may serve.
package store

import (
	"iter"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A Reader reads rows.
type Reader interface {
	Get(id protocol.RowID) (row protocol.Row, found bool, err error)
	// Rows yields the rows of the spans, in order. An error ends it.
	Rows(spans ...keyspace.Span) iter.Seq2[protocol.Row, error]
}

// A Source is a Store that may only be read.
type Source interface {
	Reader
	// Snapshot returns the rows as they are now, and is quick however many there are.
	Snapshot() Snapshot
	// Extras yields the rows that are not values, by column, then by tag, then by the key's
	// bytes. It starts where from would be, and leaves each Value empty.
	Extras(from protocol.Row) iter.Seq2[protocol.Row, error]
	// Stats does not visit the rows.
	Stats() Stats
}

// A Store has no lock of its own. Any number of goroutines may use it as a
// Source, or one may have a Batch open, but never both. That one may still read
// the Store, and sees the changes of its Batch there.
type Store interface {
	Source
	NewBatch() Batch
	// Close releases the store. Its open snapshots stay readable, and must still be closed.
	Close() error
}

// A Snapshot never changes, and needs no lock. It must be closed.
type Snapshot interface {
	Reader
	Close()
}

// A Batch is the changes of one command. They cannot be taken back, so a command
// checks all that it must before it changes anything.
//
// Like a bufio.Writer, a Batch keeps its first error and does nothing after it.
// Commit returns that error. A failed read of the Store, while the Batch is open,
// counts as such an error. Commit must always be called, and syncs nothing.
type Batch interface {
	// Get sees the batch's own changes.
	Get(id protocol.RowID) (row protocol.Row, found bool)
	Put(row protocol.Row) (old protocol.Row, found bool)
	// Append is Put that adds row.Value to the end of the stored value, if there is one.
	Append(row protocol.Row)
	Delete(id protocol.RowID) (old protocol.Row, found bool)
	// DeleteRange deletes the first rows of span, up to limit, and returns how many.
	DeleteRange(span keyspace.Span, limit int) int
	// Stats includes the batch's own changes.
	Stats() Stats
	Commit() error
}

// Stats are a store's size.
type Stats struct {
	Keys  int // the rows in the value column
	Rows  int
	Bytes int // of the keys and values of all rows
}

// Count adds a row to the statistics, or with a sign of -1 takes it out of them.
func (s *Stats) Count(row protocol.Row, sign int) {
	s.Rows += sign
	s.Bytes += sign * row.Size()
	if row.Column == protocol.ValueColumn {
		s.Keys += sign
	}
}

// Values is r.Rows for the value column alone: one row for each key.
func Values(r Reader, spans ...keyspace.Span) iter.Seq2[protocol.Row, error] {
	return func(yield func(protocol.Row, error) bool) {
		for row, err := range r.Rows(spans...) {
			if err == nil && row.Column != protocol.ValueColumn {
				continue
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// CountKeys returns how many values the spans have.
func CountKeys(r Reader, spans []keyspace.Span) (keys int, err error) {
	for _, err := range Values(r, spans...) {
		if err != nil {
			return 0, err
		}
		keys++
	}
	return keys, nil
}
