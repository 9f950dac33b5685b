package room

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

type fixedEstimate []store.Part

func (f fixedEstimate) Estimate(keyspace.Span) ([]store.Part, error) { return f, nil }

func TestOnlyASmallSpanIsWalkedToMeasureAMove(t *testing.T) {
	g, rows := New(nil, Options{}), store.NewMemory()
	batch := rows.NewBatch()
	batch.Put(protocol.Row{Key: "apple", Value: "red"})
	require.NoError(t, batch.Commit())

	bytes, err := g.measureSpan(rows, fixedEstimate{{Keys: 10, Bytes: 1000}, {Start: "M", Keys: 20, Bytes: 2000}}, keyspace.Span{})
	require.NoError(t, err)
	assert.EqualValues(t, Cost(30, 3000), bytes)

	bytes, err = g.measureSpan(rows, fixedEstimate(nil), keyspace.Span{})
	require.NoError(t, err)
	assert.EqualValues(t, Cost(1, 8), bytes)
}

func TestManyWritersDoNotKeepALargeDirectoryBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(nil, Options{Durable: true})
		var walks atomic.Int64
		g.disk.Space = func() (free, used int64) {
			walks.Add(1)
			time.Sleep(20 * time.Millisecond)
			return 1 << 30, 0
		}
		g.diskRoom(0)
		var writers sync.WaitGroup
		for range 10 {
			writers.Go(func() {
				for range 100 {
					time.Sleep(10 * time.Millisecond)
					assert.Positive(t, g.diskRoom(0))
				}
			})
		}
		writers.Wait()
		assert.EqualValues(t, 3, walks.Load())
	})
}
