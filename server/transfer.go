package server

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	chunkBytes    = 128 << 10 // a chunk is sent once it has this much
	entryOverhead = 16        // counted for each entry, so that tiny ones are bounded too
)

// A transfer cuts one move's deltas into numbered chunks.
type transfer struct {
	server   *Server
	move     protocol.OpenMove
	spans    keyspace.Map[struct{}]
	patience time.Duration

	chunk      *protocol.Chunk // being filled
	filled     int             // bytes, of chunk
	roundBytes int
	tally      protocol.Tally // of the chunks that have been sent

	unconfirmed []delivery // oldest first
	calls       sync.WaitGroup

	began, frozenAt time.Time
	lastChunkTook   time.Duration
	keys, changes   int
}

func (s *Server) newTransfer(move protocol.OpenMove) *transfer {
	return &transfer{server: s, move: move, spans: spanSet(move.Spans), patience: copyPatience, chunk: &protocol.Chunk{}, began: time.Now()}
}

func (s *Server) endTransfer(t *transfer) {
	s.state.stopCopy(t.move.ID)
	s.movers.forget(t.move.ID)
}

// send delivers d. It always ends with a chunk, so even an empty move knows
// that the receiver is there before it freezes.
func (t *transfer) send(ctx context.Context, d delta, last bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer t.calls.Wait()
	defer cancel()
	t.roundBytes, t.unconfirmed = 0, nil
	if err := t.addKeys(ctx, d); err != nil {
		return err
	}
	for _, r := range d.receipts {
		if err := t.addReceipt(ctx, r.DedupRecord); err != nil {
			return err
		}
	}
	t.chunk.Last = last
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.confirm(ctx, 0)
}

func (t *transfer) addKeys(ctx context.Context, d delta) error {
	if d.keys == nil {
		for item := range d.store.within(t.move.Spans...) {
			t.keys++
			t.chunk.Rows = append(t.chunk.Rows, item)
			if err := t.grew(ctx, len(item.Key)+len(item.Value)); err != nil {
				return err
			}
		}
	}
	for key := range d.keys {
		t.changes++
		item, found := d.store.get(key)
		if found {
			t.chunk.Rows = append(t.chunk.Rows, item)
		} else {
			t.chunk.Deleted = append(t.chunk.Deleted, key)
		}
		if err := t.grew(ctx, len(key)+len(item.Value)); err != nil {
			return err
		}
	}
	return nil
}

// addReceipt adds the part of r that concerns the move's keys.
func (t *transfer) addReceipt(ctx context.Context, r protocol.DedupRecord) error {
	part := protocol.DedupRecord{RequestID: r.RequestID, Lifetime: r.Lifetime}
	for i, key := range r.Keys {
		if _, moving := t.spans.At(key); moving {
			part.Keys, part.Results = append(part.Keys, key), append(part.Results, r.Results[i])
		}
	}
	// It is no larger than the request that made it, so it fits in a frame.
	t.chunk.DedupRecords = append(t.chunk.DedupRecords, part)
	return t.grew(ctx, receiptBytes(part))
}

func (t *transfer) grew(ctx context.Context, size int) error {
	t.roundBytes += size + entryOverhead
	if t.filled += size + entryOverhead; t.filled < chunkBytes {
		return nil
	}
	return t.flush(ctx)
}

// flush numbers the chunk and sends it.
func (t *transfer) flush(ctx context.Context) error {
	chunk, size := t.chunk, t.filled
	t.chunk, t.filled = &protocol.Chunk{Rows: make([]protocol.Row, 0, len(chunk.Rows))}, 0
	t.tally = t.tally.Add(chunk)
	chunk.Move, chunk.Receiver, chunk.Tally = t.move.ID, t.move.To.ID, t.tally
	return t.dispatch(ctx, chunk, size)
}
