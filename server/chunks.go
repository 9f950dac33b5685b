package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file cuts rows into chunks, and delivers a move's chunks to its receiver.

const (
	chunkBytes = 128 << 10 // A chunk is sent once it has this much.
	// This many chunks are on their way at once, so that the receiver is never idle.
	chunkWindow = 3
	// A large chunk is allowed the time that it takes at this many bytes a second.
	slowestLinkRate = 4 << 20
)

// A chunker gathers rows and deduplication records, for a move or a snapshot.
type chunker struct {
	emit  func(chunk *protocol.Chunk, size int) error
	chunk protocol.Chunk // being filled
	size  int
}

func (c *chunker) addRow(row protocol.Row) error {
	c.chunk.Rows = append(c.chunk.Rows, row)
	return c.grow(row.Size())
}

func (c *chunker) addDeleted(id protocol.RowID) error {
	c.chunk.Deleted = append(c.chunk.Deleted, id)
	return c.grow(len(id.Key))
}

// addRecord need not split a record. It is no larger than the request that made
// it, so it fits in a message.
func (c *chunker) addRecord(record protocol.DedupRecord) error {
	c.chunk.DedupRecords = append(c.chunk.DedupRecords, record)
	return c.grow(record.Size())
}

func (c *chunker) grow(size int) error {
	c.size += size + protocol.EntryOverhead
	if c.size < chunkBytes {
		return nil
	}
	return c.flush()
}

// flush emits the chunk, even if it is empty.
func (c *chunker) flush() error {
	full, size := c.chunk, c.size
	c.chunk = protocol.Chunk{Rows: make([]protocol.Row, 0, len(full.Rows))}
	c.size = 0
	return c.emit(&full, size)
}

// A transfer sends one move's deltas as numbered chunks.
type transfer struct {
	server       *Server
	move         protocol.OpenMove
	spans        keyspace.Set
	chunkTimeout time.Duration

	tally       protocol.Tally // of the chunks that have been sent
	unconfirmed []delivery     // oldest first
	calls       sync.WaitGroup

	lastChunkTook   time.Duration
	began, frozenAt time.Time
	keys, changes   int // for the log
}

// A delivery is one attempt to have a chunk confirmed.
type delivery struct {
	chunk   *protocol.Chunk
	size    int
	sent    time.Time
	outcome chan error
}

func (s *Server) newTransfer(move protocol.OpenMove) *transfer {
	return &transfer{server: s, move: move, spans: keyspace.SetOf(move.Spans), chunkTimeout: copyTimeout, began: time.Now()}
}

// send returns once the receiver has confirmed all of d. It always sends a
// chunk, so even an empty move knows that the receiver is there before it freezes.
func (t *transfer) send(ctx context.Context, d delta, last bool) error {
	defer d.store.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer t.calls.Wait()
	defer cancel()

	t.unconfirmed = nil
	chunks := &chunker{emit: func(chunk *protocol.Chunk, size int) error { return t.sendChunk(ctx, chunk, size) }}
	addRows := t.addChangedRows
	if d.changed == nil {
		addRows = t.addEveryRow
	}
	if err := addRows(chunks, d); err != nil {
		return err
	}
	for _, entry := range d.dedup {
		if entry.Lifetime == 0 {
			continue
		}
		if err := chunks.addRecord(t.movingPart(entry.DedupRecord)); err != nil {
			return err
		}
	}
	chunks.chunk.Last = last
	if err := chunks.flush(); err != nil {
		return err
	}
	return t.confirmAllBut(ctx, 0)
}

func (t *transfer) addEveryRow(chunks *chunker, d delta) error {
	for row, err := range d.store.Rows(t.move.Spans...) {
		if err != nil {
			return err
		}
		if row.Column == protocol.ValueColumn {
			t.keys++
		}
		if err := chunks.addRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) addChangedRows(chunks *chunker, d delta) error {
	for id := range d.changed {
		t.changes++
		row, found, err := d.store.Get(id)
		if err != nil {
			return err
		}
		if found {
			err = chunks.addRow(row)
		} else {
			err = chunks.addDeleted(id) // The receiver may have it from an earlier round.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// movingPart returns the record without the keys that stay here.
func (t *transfer) movingPart(record protocol.DedupRecord) protocol.DedupRecord {
	// The copy is one step older. A merge keeps the longer lifetime, so two servers
	// that passed a range back and forth would otherwise keep each other's records young.
	part := protocol.DedupRecord{RequestID: record.RequestID, Lifetime: record.Lifetime - 1}
	for i, key := range record.Keys {
		if t.spans.Has(key) {
			part.Keys = append(part.Keys, key)
			part.Results = append(part.Results, record.Results[i])
		}
	}
	return part
}

// sendChunk numbers a chunk, and sends it once there is room in the window.
func (t *transfer) sendChunk(ctx context.Context, chunk *protocol.Chunk, size int) error {
	t.tally = t.tally.Add(chunk)
	chunk.Move, chunk.Receiver, chunk.Tally = t.move.ID, t.move.To.ID, t.tally
	for _, extension := range t.server.extensions {
		if extension.Sending != nil {
			extension.Sending(chunk)
		}
	}
	if err := t.confirmAllBut(ctx, chunkWindow-1); err != nil {
		return err
	}
	t.unconfirmed = append(t.unconfirmed, t.deliver(ctx, chunk, size))
	return nil
}

// deliver makes one call to the receiver, and does not wait for the reply.
func (t *transfer) deliver(ctx context.Context, chunk *protocol.Chunk, size int) delivery {
	d := delivery{chunk: chunk, size: size, sent: time.Now(), outcome: make(chan error, 1)}
	t.calls.Go(func() {
		if _, open := t.server.machine.outgoing(t.move.ID); !open {
			d.outcome <- errMoveClosed
			return
		}
		_, err := protocol.Expect[*protocol.Done](t.server.pool.Call(ctx, t.move.To, chunk))
		d.outcome <- err
	})
	return d
}

// confirmAllBut returns once no more than the given number of chunks are unconfirmed.
func (t *transfer) confirmAllBut(ctx context.Context, newest int) error {
	for len(t.unconfirmed) > newest {
		if err := t.confirmOldest(ctx); err != nil {
			return err
		}
		t.unconfirmed = t.unconfirmed[1:]
	}
	return nil
}

// confirmOldest repeats a chunk until the receiver agrees with its count and checksum.
func (t *transfer) confirmOldest(ctx context.Context) error {
	bytesOnLink := 0
	for _, d := range t.unconfirmed {
		bytesOnLink += d.size
	}
	ctx, cancel := context.WithTimeout(ctx, t.chunkTimeout+time.Duration(bytesOnLink)*time.Second/slowestLinkRate)
	defer cancel()

	d, isRetry := t.unconfirmed[0], false
	isInvalid := func(err error) bool { return protocol.Refused(err, protocol.Invalid) }
	err := rpc.Retry(ctx, isInvalid, func() error {
		if isRetry {
			d = t.deliver(ctx, d.chunk, d.size)
		}
		isRetry = true
		select {
		case err := <-d.outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if errors.Is(err, errMoveClosed) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s did not confirm chunk %d: %w", t.move.To.Name, d.chunk.Tally.Chunks, err)
	}
	t.lastChunkTook = time.Since(d.sent)
	t.server.senders.noteReceiverUp()
	t.server.senders.advance(t.move.ID, d.chunk.Tally)
	t.server.throttle.confirmed(t.move.ID, d.size)
	return nil
}
