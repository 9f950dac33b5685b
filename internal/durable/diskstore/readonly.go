package diskstore

import (
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shardkv/internal/durable/storage"
)

// ReadOnlyOpener is Opener for a rescue. Its DB changes no file: its rows may be
// changed, in memory, but never saved. The caller must hold the data directory's lock.
func ReadOnlyOpener(logger *slog.Logger) func(dir string) (storage.DiskStore, error) {
	return func(dir string) (storage.DiskStore, error) {
		opened, err := pebble.Open(dir, &pebble.Options{FS: unlocked{vfs.Default}, Logger: pebbleLogger{logger}, ReadOnly: true})
		if err != nil {
			return nil, err
		}
		return &DB{pebble: opened}, nil
	}
}

// unlocked keeps Pebble from writing its LOCK file, which it does even to read.
type unlocked struct{ vfs.FS }

func (unlocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
