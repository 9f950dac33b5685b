package experiment

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func TestOnlyReadsAndWritesWaitForATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Uint64
		handle := serveAt(10, &served)(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isWrite := request.(*protocol.Write); isWrite {
				return nil, protocol.Refuse(protocol.NotHeld, "it has moved")
			}
			return &protocol.Done{}, nil
		})
		began := time.Now()
		for range 10 {
			for _, request := range []protocol.Message{&protocol.Read{}, &protocol.Write{}, &protocol.Chunk{}} {
				_, _ = handle(t.Context(), request)
			}
		}
		assert.InDelta(t, 1.9, time.Since(began).Seconds(), 0.001, "twenty turns, the first at once")
		assert.EqualValues(t, 10, served.Load(), "a refusal is not service")
	})
}

func TestCountsGiveTheFiguresOfAnInterval(t *testing.T) {
	earlier := Counts{Length: time.Second, Served: []uint64{500, 0}, Moves: 3}
	interval := Counts{Length: 3 * time.Second, Served: []uint64{600, 300}, Moves: 4}.Since(earlier)
	assert.InDelta(t, 200, interval.Throughput(), 1e-9)
	assert.InDelta(t, 1.5, interval.Imbalance(), 1e-9)
	assert.EqualValues(t, 1, interval.Moves)
}
