package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	// This many chunks are on their way at once, so that the receiver is never idle.
	chunkWindow     = 3
	slowestLinkRate = 4 << 20 // bytes a second, for the time that a large chunk is allowed
)

// A delivery is one attempt to have a chunk confirmed.
type delivery struct {
	chunk   *protocol.Chunk
	size    int
	sent    time.Time
	outcome chan error
}

// dispatch sends chunk once there is room in the window.
func (t *transfer) dispatch(ctx context.Context, chunk *protocol.Chunk, size int) error {
	if cache := t.server.cache; cache != nil {
		chunk.Idle = cache.idleTimes(chunk.Rows)
	}
	if err := t.confirm(ctx, chunkWindow-1); err != nil {
		return err
	}
	t.unconfirmed = append(t.unconfirmed, t.attempt(ctx, chunk, size))
	return nil
}

func (t *transfer) attempt(ctx context.Context, chunk *protocol.Chunk, size int) delivery {
	d := delivery{chunk, size, time.Now(), make(chan error, 1)}
	t.calls.Go(func() {
		err := error(errMoveClosed)
		if _, open := t.server.state.openMove(t.move.ID); open {
			_, err = protocol.Expect[*protocol.Done](t.server.pool.Call(ctx, t.move.To, chunk))
		}
		d.outcome <- err
	})
	return d
}

// confirm returns once no more than the given number of chunks are unconfirmed.
func (t *transfer) confirm(ctx context.Context, others int) error {
	for ; len(t.unconfirmed) > others; t.unconfirmed = t.unconfirmed[1:] {
		if err := t.confirmOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// confirmOldest repeats a chunk until the receiver agrees with its count and checksum.
func (t *transfer) confirmOldest(ctx context.Context) error {
	d, size := t.unconfirmed[0], 0
	for _, sharing := range t.unconfirmed {
		size += sharing.size
	}
	ctx, cancel := context.WithTimeout(ctx, t.patience+time.Duration(size)*time.Second/slowestLinkRate)
	defer cancel()
	for backoff := (rpc.Backoff{}); ; d = t.attempt(ctx, d.chunk, d.size) {
		var err error
		select {
		case err = <-d.outcome:
		case <-ctx.Done():
			err = ctx.Err()
		}
		switch {
		case err == nil:
			t.lastChunkTook = time.Since(d.sent)
			t.server.movers.advance(t.move.ID, d.chunk.Tally)
			return nil
		case errors.Is(err, errMoveClosed):
			return err
		case protocol.Refused(err, protocol.Invalid) || backoff.Wait(ctx) != nil:
			return fmt.Errorf("%s did not confirm chunk %d: %w", t.move.To.Name, d.chunk.Tally.Chunks, err)
		}
	}
}
