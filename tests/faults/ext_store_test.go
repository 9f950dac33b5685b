//go:build !wasm

package faults

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shardkv/internal/durable/diskstore"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/replica"
	"shardkv/internal/sim/simdisk"
)

// The disk store, on a file system in memory that loses what was not synced.

const hasDiskStore = true

type volume struct{ *vfs.MemFS }

func (v volume) Crashed() simdisk.Volume { return v.keeping(rand.IntN(100)) }
func (v volume) Copy() simdisk.Volume    { return v.keeping(100) }

func (v volume) keeping(unsyncedPercent int) volume {
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	return volume{v.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: random})}
}

// withDiskStore opens the log with its rows on drive.
func withDiskStore(options raftlog.Options, drive *simdisk.Drive) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		files := drive.Volume(volume{vfs.NewCrashableMem()}).(volume)
		db, err := diskstore.Open(diskstore.Options{Dir: "store", FS: files.MemFS, Memory: 64 << 10, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return nil, err
		}
		options.Store = slowStore{db, drive.SyncTime}
		log, err := raftlog.Opener(options)(member)
		if err != nil {
			db.Close()
			return nil, err
		}
		return logWithStore{log, db}, nil
	}
}

// A slowStore takes time to save, so that commands, reads and crashes can come meanwhile.
type slowStore struct {
	*diskstore.DB
	syncTime time.Duration
}

func (s slowStore) Seal() func(context.Context, uint64, []byte) error {
	save := s.DB.Seal()
	return func(ctx context.Context, index uint64, rest []byte) error {
		time.Sleep(s.syncTime)
		return save(ctx, index, rest)
	}
}

type logWithStore struct {
	replica.Log
	db *diskstore.DB
}

func (l logWithStore) Close() {
	l.Log.Close()
	l.db.Close()
}
