package diskstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/store/storetest"
)

func open(t *testing.T, fs vfs.FS) (*DB, store.Store) {
	db, err := Open(Options{Dir: "store", FS: fs, Memory: 8 << 20, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	rows, err := db.Rows()
	require.NoError(t, err)
	return db, rows
}

func put(t *testing.T, s store.Store, rows ...protocol.Row) {
	batch := s.NewBatch()
	for _, row := range rows {
		batch.Put(row)
	}
	require.NoError(t, batch.Commit())
}

func allRows(t *testing.T, r store.Reader) (all []protocol.Row) {
	for row, err := range r.Rows(keyspace.Span{}) {
		require.NoError(t, err)
		all = append(all, row)
	}
	return all
}

func TestTheDiskStoreActsAsItsModel(t *testing.T) {
	for seed := range uint64(3) {
		db, rows := open(t, vfs.NewMem())
		var save func(context.Context, uint64, []byte) error
		storetest.CompareWithModel(t, seed, rows, func(random *rand.Rand) {
			switch choice := random.IntN(200); {
			case choice == 0, choice < 3 && save == nil:
				save = db.Seal() // If one was waiting, it is as if it had failed.
			case choice < 5 && save != nil:
				require.NoError(t, save(t.Context(), 1, nil))
				save = nil
			}
		})
	}
}

func TestACrashLeavesExactlyTheLastSnapshot(t *testing.T) {
	fs := vfs.NewCrashableMem()
	db, rows := open(t, fs)
	saved := []protocol.Row{{Key: "apple", Value: "red", Tag: 1}, {Key: "apple", Column: 1, Tag: 9}}
	put(t, rows, saved...)
	stats, save := rows.Stats(), db.Seal()
	put(t, rows, protocol.Row{Key: "apple", Value: "later"}, protocol.Row{Key: "pear"})
	require.NoError(t, save(t.Context(), 7, []byte("the rest")))

	db, rows = open(t, fs.CrashClone(vfs.CrashCloneCfg{}))
	index, rest, snapshot, err := db.Saved()
	require.NoError(t, err)
	defer snapshot.Close()
	assert.Equal(t, "7 the rest", fmt.Sprintf("%d %s", index, rest))
	assert.Equal(t, saved, allRows(t, snapshot))
	assert.Equal(t, stats, rows.Stats())
}

func TestAnInterruptedReplaceLeavesNoSnapshotAndStopsTheOldRows(t *testing.T) {
	db, rows := open(t, vfs.NewMem())
	put(t, rows, protocol.Row{Key: "old"})
	require.NoError(t, db.Seal()(t.Context(), 1, nil))
	put(t, rows, protocol.Row{Key: "sealed"})
	lateSave, before := db.Seal(), rows.Snapshot()
	defer before.Close()

	cutShort := errors.New("cut short")
	require.ErrorIs(t, db.Replace(t.Context(), 5, func(add func(protocol.Row) error) ([]byte, error) {
		require.NoError(t, add(protocol.Row{Key: "large", Value: string(make([]byte, db.layerBytes))}))
		return nil, cutShort
	}), cutShort)
	require.NoError(t, lateSave(t.Context(), 2, nil))

	index, _, snapshot, err := db.Saved()
	require.NoError(t, err)
	snapshot.Close()
	assert.Zero(t, index)
	_, _, err = rows.Get(protocol.RowID{Key: "old"})
	assert.ErrorIs(t, err, errClosed, "it must not say that the key is missing")
	assert.Equal(t, []protocol.Row{{Key: "old"}, {Key: "sealed"}}, allRows(t, before))
}

// load stores rows of 1 KiB that do not compress, as a server would.
func load(t *testing.T, db *DB, rows store.Store, prefix string, count int) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 1<<10)
	for i := range count {
		_, _ = random.Read(value)
		put(t, rows, protocol.Row{Key: fmt.Sprintf("%s%05d", prefix, i), Value: string(value)})
		if backlog, _ := db.Backlog(); backlog >= 1 || i == count-1 {
			require.NoError(t, db.Seal()(t.Context(), 1, nil))
		}
	}
}

func TestEstimateFindsWhereTheKeysAre(t *testing.T) {
	db, rows := open(t, vfs.NewMem())
	load(t, db, rows, "a", 24_000)
	load(t, db, rows, "z", 8_000)
	for span, keys := range map[keyspace.Span]int{{}: 32_000, {End: "M"}: 24_000, {Start: "A12000", End: "B"}: 12_000, {Start: "B", End: "C"}: 0} {
		parts, err := rows.(store.Estimator).Estimate(span)
		require.NoError(t, err)
		estimate := 0
		for i, part := range parts {
			assert.True(t, span.Contains(part.Start) && (i == 0 || parts[i-1].Start < part.Start))
			assert.LessOrEqual(t, part.Keys, 9000)
			estimate += part.Keys
		}
		assert.InDelta(t, keys, estimate, float64(keys)/20, span)
	}
}

func TestTheDiskComesBackAfterARangeHasLeft(t *testing.T) {
	db, rows := open(t, vfs.NewMem())
	load(t, db, rows, "a", 30_000)
	load(t, db, rows, "z", 1_000)
	for deleted := math.MaxInt; deleted > 0; {
		batch := rows.NewBatch()
		deleted = batch.DeleteRange(keyspace.Span{End: "M"}, 512)
		require.NoError(t, batch.Commit())
		if backlog, _ := db.Backlog(); backlog >= 1 {
			require.NoError(t, db.Seal()(t.Context(), 1, nil))
		}
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Less(t, db.pebble.Metrics().DiskSpaceUsage(), uint64(4<<20))
	}, 20*time.Second, 10*time.Millisecond)
}

func FuzzKeysKeepTheirOrder(f *testing.F) {
	f.Add("a\x00", "A\x00\xff", uint8(0))
	f.Add("abcdefghI", "abcdefghi", uint8(64))
	f.Fuzz(func(t *testing.T, a, b string, column uint8) {
		first := protocol.RowID{Key: a, Column: protocol.Column(column)}
		decoded, err := idOf(rowKey(first))
		require.NoError(t, err)
		require.Equal(t, first, decoded)
		require.Equal(t, keyspace.Less(a, b), rowKey(first) < rowKey(protocol.RowID{Key: b}))
		_, _ = decodeRow(entry{a, b}) // Damage must not cause a panic.
	})
}

// A command may read the store itself and not its batch, and may overlook an error there.
func TestAReadThatFailsDuringABatchFailsTheBatch(t *testing.T) {
	damaged := protocol.RowID{Key: "damaged"}
	for name, read := range map[string]func(store.Store){
		"Get":  func(s store.Store) { _, _, _ = s.Get(damaged) },
		"Rows": func(s store.Store) { _, _ = store.CountKeys(s, []keyspace.Span{{}}) },
	} {
		db, rows := open(t, vfs.NewMem())
		require.NoError(t, db.pebble.Set([]byte(rowKey(damaged)), []byte("short"), pebble.NoSync))
		read(rows)
		put(t, rows, protocol.Row{Key: "apple"})

		batch := rows.NewBatch()
		for range rows.Rows(keyspace.Span{}) {
			break // To stop early is no failure.
		}
		batch.Put(protocol.Row{Key: "pear"})
		read(rows)
		batch.Put(protocol.Row{Key: "plum"})
		assert.ErrorIs(t, batch.Commit(), errDamaged, name)
		assert.Equal(t, 2, rows.Stats().Keys, name)
	}
}

func TestAScanNeverYieldsTheRowsThatReplaceItsOwn(t *testing.T) {
	db, rows := open(t, vfs.NewMem())
	put(t, rows, protocol.Row{Key: "a"}, protocol.Row{Key: "m"}, protocol.Row{Key: "x"})
	require.NoError(t, db.Seal()(t.Context(), 1, nil))
	batch := rows.NewBatch()
	batch.DeleteRange(keyspace.Span{Start: "M", End: "N"}, 1) // The scan opens Pebble again after this gap.
	require.NoError(t, batch.Commit())

	for row, err := range rows.Rows(keyspace.Span{}) {
		if row.Key != "a" {
			assert.ErrorIs(t, err, errClosed, "it skipped x, and yielded %q", row.Key)
			continue
		}
		require.NoError(t, db.Replace(t.Context(), 2, func(add func(protocol.Row) error) ([]byte, error) {
			return nil, add(protocol.Row{Key: "z"})
		}))
	}
}

func TestAStopDoesNotWaitForADiskThatStaysFull(t *testing.T) {
	large := protocol.Row{Key: "large", Value: string(make([]byte, 2<<20))}
	for name, write := range map[string]func(context.Context, *DB, store.Store) error{
		"save": func(ctx context.Context, db *DB, rows store.Store) error {
			put(t, rows, large)
			return db.Seal()(ctx, 1, nil)
		},
		"replace": func(ctx context.Context, db *DB, _ store.Store) error {
			return db.Replace(ctx, 1, func(add func(protocol.Row) error) (rest []byte, err error) {
				for err == nil {
					err = add(large)
				}
				return nil, err
			})
		},
	} {
		ctx, stop := context.WithCancel(t.Context())
		var hasRoom atomic.Bool
		full := errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpCreate || !strings.HasSuffix(op.Path, ".sst") || hasRoom.Load() {
				return nil
			}
			stop()
			return syscall.ENOSPC
		})
		db, err := Open(Options{Dir: "store", FS: errorfs.Wrap(vfs.NewMem(), full), Memory: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		rows, err := db.Rows()
		require.NoError(t, err)

		closed := make(chan error, 1)
		go func() { closed <- errors.Join(write(ctx, db, rows), db.Close()) }()
		select {
		case err := <-closed:
			assert.ErrorIs(t, err, context.Canceled, name)
		case <-time.After(10 * time.Second):
			assert.Fail(t, "the store cannot be closed", name)
			hasRoom.Store(true)
		}
	}
}
