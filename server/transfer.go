package server

import (
	"context"
	"fmt"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/link"
	"shardkv/internal/protocol"
)

const (
	chunkBytes      = 128 << 10 // a chunk is sent once it has this much
	entryOverhead   = 16        // counted for each entry, so that tiny ones are bounded too
	slowestLinkRate = 4 << 20   // bytes a second, for the time that a large chunk is allowed
)

// A transfer cuts one move's deltas into numbered chunks and delivers them.
type transfer struct {
	server   *Server
	move     protocol.OpenMove
	spans    keyspace.Map[struct{}]
	patience time.Duration

	chunk      *protocol.Chunk // being filled
	chunkBytes int
	roundBytes int
	tally      protocol.Tally // of the chunks that the receiver has confirmed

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
	t.roundBytes = 0
	if err := t.addKeys(ctx, d); err != nil {
		return err
	}
	for _, r := range d.receipts {
		if err := t.addReceipt(ctx, r.Receipt); err != nil {
			return err
		}
	}
	t.chunk.Last = last
	return t.flush(ctx)
}

func (t *transfer) addKeys(ctx context.Context, d delta) error {
	if d.keys == nil {
		for item := range d.store.within(t.move.Spans...) {
			t.keys++
			t.chunk.Items = append(t.chunk.Items, item)
			if err := t.grew(ctx, len(item.Key)+len(item.Value)); err != nil {
				return err
			}
		}
	}
	for key := range d.keys {
		t.changes++
		item, found := d.store.get(key)
		if found {
			t.chunk.Items = append(t.chunk.Items, item)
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
func (t *transfer) addReceipt(ctx context.Context, r protocol.Receipt) error {
	part := protocol.Receipt{Ticket: r.Ticket, Lifetime: r.Lifetime}
	for i, key := range r.Keys {
		if _, moving := t.spans.At(key); moving {
			part.Keys, part.Results = append(part.Keys, key), append(part.Results, r.Results[i])
		}
	}
	// It is no larger than the request that made it, so it fits in a frame.
	t.chunk.Receipts = append(t.chunk.Receipts, part)
	return t.grew(ctx, receiptBytes(part))
}

func (t *transfer) grew(ctx context.Context, size int) error {
	t.roundBytes += size + entryOverhead
	if t.chunkBytes += size + entryOverhead; t.chunkBytes < chunkBytes {
		return nil
	}
	return t.flush(ctx)
}

// flush sends the chunk until the receiver confirms its count and checksum.
func (t *transfer) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience+time.Duration(t.chunkBytes)*time.Second/slowestLinkRate)
	defer cancel()
	chunk := t.chunk
	chunk.Move, chunk.Receiver = t.move.ID, t.move.To.ID
	chunk.Tally = t.tally.Add(chunk)
	if cache := t.server.cache; cache != nil {
		chunk.Idle = cache.idleTimes(chunk.Items)
	}
	t.chunk, t.chunkBytes = &protocol.Chunk{Items: make([]protocol.Item, 0, len(chunk.Items))}, 0

	var backoff link.Backoff
	for {
		if _, open := t.server.state.openMove(t.move.ID); !open {
			return errMoveClosed
		}
		sentAt := time.Now()
		_, err := protocol.Expect[*protocol.Done](t.server.pool.Call(ctx, t.move.To, chunk))
		if err == nil {
			t.tally, t.lastChunkTook = chunk.Tally, time.Since(sentAt)
			t.server.movers.advance(t.move.ID, t.tally)
			return nil
		}
		if protocol.Refused(err, protocol.Invalid) || backoff.Wait(ctx) != nil {
			return fmt.Errorf("%s did not confirm chunk %d: %w", t.move.To.Name, chunk.Tally.Chunks, err)
		}
	}
}
