package diskstore

import (
	"errors"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// rows is the store.Store that a server uses.
//
// A snapshot may reach Pebble in the middle of a read. That does no harm: the reader
// takes the layers first, and Pebble then gets only what those layers have too.
type rows struct {
	db       *DB
	bottom   pebble.Reader
	stats    store.Stats
	batch    *batch // nil unless one is open
	isSaving atomic.Bool

	mu     sync.Mutex
	layers []*layer // the active one first; the slice is never changed
}

func newRows(db *DB, stats store.Stats) *rows {
	r := &rows{db: db, stats: stats, layers: []*layer{newLayer()}}
	r.bottom = untilReplaced{db.pebble, r}
	return r
}

// untilReplaced reads Pebble, and fails once a Replace has begun. A reader would otherwise
// miss the rows that Replace has deleted. Pebble fixes what a reader sees when it is asked,
// so the check must come after that.
type untilReplaced struct {
	pebble.Reader
	rows *rows
}

func (u untilReplaced) isReplaced() bool { return u.rows.db.currentRows() != u.rows }

func (u untilReplaced) Get(key []byte) ([]byte, io.Closer, error) {
	value, closer, err := u.Reader.Get(key)
	if !u.isReplaced() {
		return value, closer, err
	}
	if err == nil {
		_ = closer.Close()
	}
	return nil, nil, errClosed
}

func (u untilReplaced) NewIter(options *pebble.IterOptions) (*pebble.Iterator, error) {
	iterator, err := u.Reader.NewIter(options)
	if err == nil && u.isReplaced() {
		return nil, errors.Join(errClosed, iterator.Close())
	}
	return iterator, err
}

func (r *rows) stack() []*layer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.layers
}

// seal begins a new active layer, and returns the others.
func (r *rows) seal() []*layer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.layers = slices.Concat([]*layer{newLayer()}, r.layers)
	return r.layers[1:]
}

// forget lets go of layers that Pebble now has.
func (r *rows) forget(saved []*layer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.layers = slices.DeleteFunc(slices.Clone(r.layers), func(l *layer) bool { return slices.Contains(saved, l) })
}

// look runs read on the present view. An error also fails the open batch. The other members
// of a group do not meet that error, so a command must not go on as if the row were missing.
func (r *rows) look(read func(view) error) error {
	err := r.db.use(r)
	if err == nil {
		defer r.db.users.Done()
		err = read(view{r.stack(), r.bottom})
	}
	if err != nil && !errors.Is(err, errStopped) && r.batch != nil && r.batch.failure == nil {
		r.batch.failure = err
	}
	return err
}

func (r *rows) Get(id protocol.RowID) (protocol.Row, bool, error) { return getRow(r.look, id) }

func (r *rows) Rows(spans ...keyspace.Span) iter.Seq2[protocol.Row, error] {
	return rowsIn(r.look, spans)
}

func (r *rows) Extras(from protocol.Row) iter.Seq2[protocol.Row, error] {
	return decodeAll(r.look, decodeIndex, keyRange{indexKey(from), markKey})
}

func (r *rows) Stats() store.Stats { return r.stats }

// Close leaves the DB to whoever opened it.
func (r *rows) Close() error { return nil }

// A looker is the look method of rows or of a snapshot.
type looker func(read func(view) error) error

func getRow(look looker, id protocol.RowID) (row protocol.Row, found bool, err error) {
	err = look(func(v view) error {
		value, isStored, err := v.get(rowKey(id))
		if isStored && err == nil {
			row, err = rowOf(id, value)
			found = err == nil
		}
		return err
	})
	return row, found, err
}

func rowsIn(look looker, spans []keyspace.Span) iter.Seq2[protocol.Row, error] {
	ranges := make([]keyRange, len(spans))
	for i, span := range spans {
		ranges[i] = rangeOf(span)
	}
	return decodeAll(look, decodeRow, ranges...)
}

func decodeAll(look looker, decode func(entry) (protocol.Row, error), ranges ...keyRange) iter.Seq2[protocol.Row, error] {
	return func(yield func(protocol.Row, error) bool) {
		visit := func(e entry) error {
			row, err := decode(e)
			if err == nil && !yield(row, nil) {
				return errStopped
			}
			return err
		}
		for _, r := range ranges {
			if err := look(func(v view) error { return v.scan(r, visit) }); err != nil {
				if !errors.Is(err, errStopped) {
					yield(protocol.Row{}, err)
				}
				return
			}
		}
	}
}

// Snapshot keeps Pebble from freeing the rows that it sees, until it is closed.
func (r *rows) Snapshot() store.Snapshot {
	if err := r.db.use(r); err != nil {
		return snapshot{failure: err}
	}
	r.mu.Lock() // Two readers may ask at once, and a clone changes its original.
	layers := slices.Clone(r.layers)
	layers[0] = &layer{entries: layers[0].entries.Clone(), dropped: layers[0].dropped}
	r.mu.Unlock()
	s := snapshot{db: r.db, layers: layers, bottom: r.db.pebble.NewSnapshot()}
	if r.db.currentRows() != r {
		s.Close()
		return snapshot{failure: errClosed}
	}
	return s
}

type snapshot struct {
	db      *DB
	layers  []*layer
	bottom  *pebble.Snapshot
	failure error // if there is no snapshot
}

func (s snapshot) look(read func(view) error) error {
	if s.failure != nil {
		return s.failure
	}
	return read(view{s.layers, s.bottom})
}

func (s snapshot) Get(id protocol.RowID) (protocol.Row, bool, error) { return getRow(s.look, id) }

func (s snapshot) Rows(spans ...keyspace.Span) iter.Seq2[protocol.Row, error] {
	return rowsIn(s.look, spans)
}

func (s snapshot) Close() {
	if s.failure == nil {
		_ = s.bottom.Close() // It writes nothing.
		s.db.users.Done()
	}
}
