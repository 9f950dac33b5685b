//go:build !wasm

package load

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/durable/diskstore"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// unwalkable is a store whose rows cannot be visited without a panic.
type unwalkable struct {
	store.Source
	store.Estimator
	stats store.Stats
}

func (u unwalkable) Stats() store.Stats { return u.stats }

func TestTheDiskStoresEstimateSaysWhereToSplit(t *testing.T) {
	const keys = 8000
	db, err := diskstore.Open(diskstore.Options{Dir: "store", FS: vfs.NewMem(), Memory: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer db.Close()
	rows, err := db.Rows()
	require.NoError(t, err)
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 4<<10)
	for i := range keys {
		_, _ = random.Read(value)
		batch := rows.NewBatch()
		batch.Put(protocol.Row{Key: fmt.Sprintf("user:%04d", i), Value: string(value)})
		require.NoError(t, batch.Commit())
		if (i+1)%1000 == 0 {
			require.NoError(t, db.Seal()(t.Context(), 1, nil))
		}
	}

	source := unwalkable{Estimator: rows.(store.Estimator), stats: rows.Stats()}
	counted, err := (&reporter{host: largeServer{state: largeState{source: source}}}).countKeys()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(counted.buckets), 3)
	var before uint64
	for _, bucket := range counted.buckets {
		reallyBefore := 0
		for reallyBefore < keys && fmt.Sprintf("USER:%04d", reallyBefore) < bucket.Start {
			reallyBefore++
		}
		assert.InDelta(t, reallyBefore, before, keys/20, bucket.Start)
		before += bucket.Keys
	}
	assert.InDelta(t, keys, before, keys/20)
}
