package net

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/internal/mtls"
)

// A session is the server's side of one connection.
type session struct {
	server      *Server
	conn        net.Conn
	fail        context.CancelCauseFunc
	smallFrames *semaphore.Weighted
	replies     chan call     // never full: the budget admits fewer calls
	owed        atomic.Int64  // requests begun and not yet answered
	patience    time.Duration // for the next bytes, or zero between frames; only the reader uses it
	running     sync.WaitGroup
}

// A call keeps its share of the budgets until its reply is written, so a peer
// that does not read soon cannot send either.
type call struct {
	id      uint64
	request []byte
	reply   Body
	size    int
}

// serve answers conn until it fails, and returns why.
func (s *Server) serve(ctx context.Context, conn net.Conn) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(stallTimeout))
	if err := greet(conn); err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Time{})
	ctx = mtls.WithPeer(ctx, conn)

	n := &session{
		server: s, conn: conn, fail: fail, smallFrames: semaphore.NewWeighted(connectionBudget),
		replies: make(chan call, maxCalls),
	}
	n.running.Go(func() { fail(n.writeReplies(ctx)) })
	fail(n.readRequests(ctx))
	n.running.Wait()
	for len(n.replies) > 0 {
		n.release((<-n.replies).size)
	}
	return context.Cause(ctx)
}

// Read gives up on a peer that stops in the middle of a frame. Between frames
// it may be idle for as long as it likes.
func (n *session) Read(p []byte) (int, error) {
	if n.patience > 0 {
		_ = n.conn.SetReadDeadline(time.Now().Add(n.patience))
		defer func() { _ = n.conn.SetReadDeadline(time.Time{}) }()
	}
	return n.conn.Read(p)
}

// Write gives up on a peer that does not read.
func (n *session) Write(p []byte) (int, error) {
	_ = n.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	written, err := n.conn.Write(p)
	if err != nil {
		err = fmt.Errorf("it does not read its replies: %w", err)
	}
	return written, err
}

func (n *session) readRequests(ctx context.Context) error {
	r := bufio.NewReaderSize(n, bufferBytes)
	for {
		n.patience = 0
		if _, err := r.Peek(1); err != nil {
			return err
		}
		n.patience = stallTimeout
		n.owed.Add(1)
		c, err := n.readRequest(ctx, r)
		if err != nil {
			return err
		}
		n.running.Go(func() { n.answer(ctx, c) })
	}
}

func (n *session) readRequest(ctx context.Context, r *bufio.Reader) (c call, err error) {
	if c.id, c.size, err = readHeader(r); err != nil {
		return c, err
	}
	if err = n.smallFrames.Acquire(ctx, smallShare(c.size)); err != nil {
		return c, err
	}
	// A header alone must not reserve what other connections need.
	c.request, err = readBody(r, nil, min(c.size, smallFrameBytes))
	if err != nil || c.size <= smallFrameBytes {
		return c, err
	}
	if err = n.server.budgetFor(c.size).Acquire(ctx, int64(c.size)); err != nil {
		return c, err
	}
	n.patience = sharedStallTimeout
	size := c.size
	dripping := time.AfterFunc(stallTimeout+time.Duration(size)*time.Second/slowestRate, func() {
		n.fail(fmt.Errorf("it sends a frame of %d bytes too slowly", size))
	})
	defer dripping.Stop()
	if c.request, err = readBody(r, c.request, c.size); err != nil {
		n.release(c.size)
	}
	return c, err
}

// smallShare is a frame's cost to its connection. A large frame pays the least,
// because it pays the server instead.
func smallShare(size int) int64 {
	if size > smallFrameBytes {
		size = 0
	}
	return int64(max(size, connectionBudget/maxCalls))
}

func (n *session) release(size int) {
	n.smallFrames.Release(smallShare(size))
	if size > smallFrameBytes {
		n.server.budgetFor(size).Release(int64(size))
	}
}

func (n *session) answer(ctx context.Context, c call) {
	reply, err := n.server.handle(ctx, c.request)
	if err != nil {
		n.fail(err)
	}
	n.replies <- call{id: c.id, reply: reply, size: c.size}
}

func (n *session) writeReplies(ctx context.Context) error {
	w := bufio.NewWriterSize(n, bufferBytes)
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case c := <-n.replies:
			if c.reply != nil {
				writeFrame(w, frame{c.id, c.reply})
			}
			n.release(c.size)
			n.owed.Add(-1)
		case <-ticker.C:
			if n.owed.Load() > 0 {
				writeFrame(w, frame{id: heartbeatID})
			}
		case <-ctx.Done():
		}
		if err := flushIfLast(w, n.replies, n.owed.Load() > 0); err != nil {
			return err
		}
	}
	return nil
}
