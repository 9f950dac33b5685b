// Package diskstore keeps a server's rows in Pebble, so that they need not fit in memory.
//
// A server on the memory store writes all of its rows to a file for each snapshot.
// Here Pebble is the snapshot, and is brought up to date with only what has changed:
//
//	active layer   in memory   the changes since the last snapshot began
//	sealed layer   in memory   the changes that a snapshot is writing
//	Pebble         on disk     every row, as of the last snapshot
//
// A read looks from the top down. The invariants:
//
//   - Pebble changes only by whole snapshots. One batch has a layer's rows, the rest
//     of the server's state, and the index in Raft's log that they stand for.
//   - Raft's log is cut only after that batch has been flushed. So Pebble needs no log
//     of its own, and a crash loses only layers, which replaying Raft's log makes again.
//   - A start reads no rows, and so takes as long with any number of them.
package diskstore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shardkv/internal/budget"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/durable/storage"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

const (
	leastMemory, defaultMemory = 8 << 20, 256 << 20
	// Overhead is what a process needs beyond Options.Memory, for compactions and garbage.
	Overhead = 100 << 20
)

// Memory returns the Options.Memory for a server's --max-memory and the most that its
// process may use. Either is 0 if there is none.
func Memory(asked, available int64) int64 {
	if asked == 0 && available > 0 {
		asked = min(defaultMemory, max(1, available-Overhead))
	}
	return max(leastMemory, cmp.Or(asked, defaultMemory))
}

// Opener returns a value for storage.Options.OpenStore.
func Opener(memory int64, logger *slog.Logger) func(dir string) (storage.DiskStore, error) {
	return func(dir string) (storage.DiskStore, error) {
		return Open(Options{Dir: dir, Memory: int(memory), Logger: logger})
	}
}

// Options configure a DB.
type Options struct {
	Dir    string
	Memory int          // half for Pebble's cache, and an eighth for each layer
	FS     vfs.FS       // the real one by default
	Logger *slog.Logger // hears of failures in the background
}

// A DB is one member's rows on disk.
type DB struct {
	pebble      *pebble.DB
	fs          vfs.FS
	scratchPath string
	layerBytes  int
	saved       trigger.Signal // a sealed layer has been written, or could not be

	writing sync.Mutex // one snapshot at a time

	mu      sync.Mutex
	current *rows // what the server is using
	closed  bool
	users   sync.WaitGroup // of pebble, which panics if it is used after Close
}

var _ raftlog.Store = (*DB)(nil)

// Open opens the DB in a directory, or makes an empty one.
func Open(options Options) (*DB, error) {
	const mostLayerBytes = 64 << 20 // A start replays about this much of the log.
	settings := &pebble.Options{
		FS:                 cmp.Or(options.FS, vfs.Default),
		Logger:             pebbleLogger{options.Logger},
		FormatMajorVersion: pebble.FormatColumnarBlocks, // Named, so that a newer Pebble does not raise it.
		DisableWAL:         true,
		CacheSize:          int64(options.Memory / 2),
		MemTableSize:       256 << 10, // The layers do its job. A larger batch goes straight to a file.
		MaxOpenFiles:       budget.StoreFiles(),
		// Past this, Pebble would make a writer wait where no context can end the wait. We wait in flush.
		MemTableStopWritesThreshold: 1 << 20,
		// A layer is small beside the level below it, so several are merged into that at once.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 24,
	}
	for level := range settings.Levels {
		settings.Levels[level] = pebble.LevelOptions{IndexBlockSize: 32 << 10, FilterPolicy: bloom.FilterPolicy(10)}
		// A file's filter is read whole, so it must stay small beside the cache.
		settings.TargetFileSizes[level] = 8 << 20
	}
	// The last level has nine tenths of the keys. A filter there would mostly say yes, and fill the cache.
	settings.Levels[len(settings.Levels)-1].FilterPolicy = pebble.NoFilterPolicy
	// Every snapshot changes the mark. A file with both that and some rows would overlap all
	// the rows between them, which a compaction would then write again.
	settings.Experimental.SpanPolicyFunc = func(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
		if string(start) < rowPrefix {
			end = []byte(rowPrefix)
		}
		return pebble.SpanPolicy{}, end, nil
	}

	scratchPath := settings.FS.PathJoin(options.Dir, "scratch")
	_ = settings.FS.Remove(scratchPath) // A crash may have left it.
	opened, err := pebble.Open(options.Dir, settings)
	if err != nil {
		return nil, err
	}
	return &DB{pebble: opened, fs: settings.FS, scratchPath: scratchPath, layerBytes: min(options.Memory/8, mostLayerBytes)}, nil
}

var errClosed = errors.New("the disk store has been closed, or replaced by the leader's")

// use must be followed by db.users.Done, unless it fails. A reader passes its rows,
// which must still be the current ones.
func (db *DB) use(by *rows) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed || (by != nil && by != db.current) {
		return errClosed
	}
	db.users.Add(1)
	return nil
}

// Close waits for the open snapshots to be closed. It saves nothing.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.users.Wait()
	return db.pebble.Close()
}

// A mark is what is stored beside the rows, under markKey.
type mark struct {
	index uint64
	stats store.Stats
	rest  []byte
}

func (m mark) encode() (data []byte) {
	for _, number := range []uint64{m.index, uint64(m.stats.Keys), uint64(m.stats.Rows), uint64(m.stats.Bytes)} {
		data = binary.BigEndian.AppendUint64(data, number)
	}
	return append(data, m.rest...)
}

// readMark returns the zero mark if no snapshot has been saved.
func readMark(from pebble.Reader) (mark, error) {
	const numbersBytes = 4 * 8
	value, found, err := get(from, markKey)
	if !found {
		return mark{}, err
	}
	if len(value) < numbersBytes {
		return mark{}, errDamaged
	}
	data := []byte(value)
	number := func(i int) uint64 { return binary.BigEndian.Uint64(data[8*i:]) }
	return mark{number(0), store.Stats{Keys: int(number(1)), Rows: int(number(2)), Bytes: int(number(3))}, data[numbersBytes:]}, nil
}

// Saved implements raftlog.Store.
func (db *DB) Saved() (index uint64, rest []byte, saved store.Snapshot, err error) {
	if err := db.use(nil); err != nil {
		return 0, nil, nil, err
	}
	s := snapshot{db: db, bottom: db.pebble.NewSnapshot()}
	m, err := readMark(s.bottom)
	if err != nil {
		s.Close()
		return 0, nil, nil, err
	}
	return m.index, m.rest, s, nil
}

// Rows implements raftlog.Store.
func (db *DB) Rows() (store.Store, error) {
	if err := db.use(nil); err != nil {
		return nil, err
	}
	defer db.users.Done()
	m, err := readMark(db.pebble)
	if err != nil {
		return nil, err
	}
	r := newRows(db, m.stats)
	db.setCurrent(r)
	return r, nil
}

func (db *DB) setCurrent(r *rows) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.current = r
}

func (db *DB) currentRows() *rows {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.current
}

// Backlog implements raftlog.Store.
func (db *DB) Backlog() (unsealed float64, isSaving bool) {
	r := db.currentRows()
	if r == nil {
		return 0, false
	}
	return float64(r.stack()[0].weight.Load()) / float64(db.layerBytes), r.isSaving.Load()
}

// Progress implements raftlog.Store.
func (db *DB) Progress() *trigger.Signal { return &db.saved }

// LogBytes implements raftlog.Store.
func (db *DB) LogBytes() int { return db.layerBytes }

// Scratch implements raftlog.Store.
func (db *DB) Scratch() (raftlog.ScratchFile, error) {
	file, err := db.fs.Create(db.scratchPath, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return scratchFile{file, db}, nil
}

type scratchFile struct {
	vfs.File
	db *DB
}

func (f scratchFile) Close() error {
	return errors.Join(f.File.Close(), f.db.fs.Remove(f.db.scratchPath))
}

// Seal implements raftlog.Store.
func (db *DB) Seal() (save func(ctx context.Context, index uint64, rest []byte) error) {
	r := db.currentRows()
	sealed, stats := r.seal(), r.stats
	r.isSaving.Store(true)
	return func(ctx context.Context, index uint64, rest []byte) error {
		defer db.saved.Notify()
		defer r.isSaving.Store(false)
		db.writing.Lock()
		defer db.writing.Unlock()
		if db.use(r) != nil {
			return nil // A later snapshot has replaced these rows.
		}
		defer db.users.Done()

		size := len(rest)
		for _, l := range sealed {
			size += int(l.bytes.Load())
		}
		batch := db.pebble.NewBatchWithSize(size)
		// There are several layers only if an earlier snapshot failed. The oldest goes first.
		for i := len(sealed) - 1; i >= 0; i-- {
			if err := sealed[i].addTo(batch); err != nil {
				return err
			}
		}
		if err := db.finish(ctx, batch, mark{index, stats, rest}); err != nil {
			return err
		}
		r.forget(sealed)
		return nil
	}
}

// finish adds the mark to a batch, and returns once the batch is on the disk.
func (db *DB) finish(ctx context.Context, batch *pebble.Batch, m mark) error {
	if err := batch.Set([]byte(markKey), m.encode(), nil); err != nil {
		return err
	}
	if err := commit(batch); err != nil {
		return err
	}
	return db.flush(ctx)
}

// flush returns once all that has been committed is on the disk.
func (db *DB) flush(ctx context.Context) error {
	flushed, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err() // Pebble retries a flush for as long as the disk fails.
	}
}

func commit(batch *pebble.Batch) error {
	return errors.Join(batch.Commit(pebble.NoSync), batch.Close())
}

// Replace implements raftlog.Store. It takes many batches. The first deletes the mark
// and the last sets it, so a crash between them leaves a DB that has no snapshot.
func (db *DB) Replace(ctx context.Context, index uint64, fill func(add func(protocol.Row) error) (rest []byte, err error)) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.use(nil); err != nil {
		return err
	}
	defer db.users.Done()
	db.setCurrent(nil)

	batch, m := db.pebble.NewBatch(), mark{index: index}
	err := batch.DeleteRange([]byte(firstKey), []byte(endKey), nil)
	if err != nil {
		return err
	}
	m.rest, err = fill(func(row protocol.Row) error {
		m.stats.Count(row, +1)
		err := batch.Set([]byte(rowKey(row.ID())), []byte(rowValue(row)), nil)
		if err == nil && row.Column != protocol.ValueColumn {
			err = batch.Set([]byte(indexKey(row)), []byte(indexValue), nil)
		}
		if err != nil || batch.Len() < db.layerBytes {
			return err
		}
		// The batch before this one must be on the disk, or batches would fill the memory.
		if err := db.flush(ctx); err != nil {
			return err
		}
		full := batch
		batch = db.pebble.NewBatch()
		return commit(full)
	})
	if err != nil {
		return err
	}
	return db.finish(ctx, batch, m)
}

// A pebbleLogger passes on only what an operator must know.
type pebbleLogger struct{ to *slog.Logger }

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.to.Error("the disk store: "+fmt.Sprintf(format, args...), "event", "store-failed")
}

// Fatalf must not return. Pebble calls it when it no longer knows what is on the disk.
func (pebbleLogger) Fatalf(format string, args ...any) {
	panic("the disk store has failed; make room or mend the disk, and restart the server: " + fmt.Sprintf(format, args...))
}
