package net

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A session is the server's side of one connection.
type session struct {
	server      *Server
	conn        net.Conn
	ctx         context.Context
	fail        context.CancelCauseFunc
	smallFrames *semaphore.Weighted
	replies     chan call    // never full: the budget admits fewer calls
	owed        atomic.Int64 // requests begun and not yet answered
	running     sync.WaitGroup

	// These belong to whichever goroutine is the reader.
	in        *bufio.Reader
	patience  time.Duration // for the next bytes, or zero between frames
	unflushed bool          // it has written replies itself

	pen chan struct{} // held by whoever uses out
	out *bufio.Writer
}

// A call keeps its share of the budgets until its reply is written, so a peer
// that does not read soon cannot send either.
type call struct {
	id      uint64
	request []byte
	reply   frame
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
	ctx = withPeer(ctx, conn)

	n := &session{
		server: s, conn: conn, ctx: ctx, fail: fail, smallFrames: semaphore.NewWeighted(connectionBudget),
		replies: make(chan call, maxCalls), pen: make(chan struct{}, 1),
	}
	n.in, n.out = bufio.NewReaderSize(n, bufferBytes), bufio.NewWriterSize(n, bufferBytes)
	n.running.Go(n.readRequests)
	fail(n.writeReplies())
	n.running.Wait()
	for len(n.replies) > 0 {
		n.release((<-n.replies).size)
	}
	return context.Cause(ctx)
}

// Read gives up on a peer that stops in the middle of a frame. Between frames
// it may be idle for as long as it likes.
func (n *session) Read(p []byte) (int, error) {
	if err := n.flushBrief(); err != nil {
		return 0, err
	}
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

// readRequests reads until the connection fails, or another goroutine takes over.
func (n *session) readRequests() {
	for {
		c, brief, err := n.readRequest()
		switch {
		case err != nil:
			n.fail(err)
			return
		case !brief:
			n.running.Go(func() { n.replies <- n.answer(n.ctx, c) })
		case !n.answerBrief(c):
			return
		}
	}
}

// readRequest leaves a brief request's bytes in the buffer.
func (n *session) readRequest() (c call, brief bool, err error) {
	n.patience = 0
	if _, err = n.in.Peek(1); err != nil {
		return c, false, err
	}
	n.patience = stallTimeout
	n.owed.Add(1)
	if c.id, c.size, err = readHeader(n.in); err != nil {
		return c, false, err
	}
	if !n.smallFrames.TryAcquire(smallShare(c.size)) {
		if err = cmp.Or(n.flushBrief(), n.smallFrames.Acquire(n.ctx, smallShare(c.size))); err != nil {
			return c, false, err
		}
	}
	if n.server.brief != nil && c.size <= bufferBytes {
		if c.request, err = n.in.Peek(c.size); err != nil {
			return c, false, cutShort(err)
		}
		if n.server.brief(c.request) {
			_, err = n.in.Discard(c.size)
			return c, true, err
		}
	}
	c, err = n.readOwnCopy(c)
	return c, false, err
}

func (n *session) readOwnCopy(c call) (_ call, err error) {
	// A header alone must not reserve what other connections need.
	c.request, err = readBody(n.in, nil, min(c.size, smallFrameBytes))
	if err != nil || c.size <= smallFrameBytes {
		return c, err
	}
	if err = n.server.budgetFor(c.size).Acquire(n.ctx, int64(c.size)); err != nil {
		return c, err
	}
	n.patience = sharedStallTimeout
	size := c.size
	dripping := time.AfterFunc(stallTimeout+time.Duration(size)*time.Second/slowestRate, func() {
		n.fail(fmt.Errorf("it sends a frame of %d bytes too slowly", size))
	})
	defer dripping.Stop()
	if c.request, err = readBody(n.in, c.request, c.size); err != nil {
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

func (n *session) answer(ctx context.Context, c call) call {
	reply, err := n.server.handle(ctx, c.request)
	if err != nil {
		n.fail(err)
		return call{size: c.size}
	}
	return call{reply: frame{c.id, reply, reply.Size()}, size: c.size}
}

// writeReply is for the holder of the pen.
func (n *session) writeReply(c call) {
	if c.reply.body != nil {
		writeFrame(n.out, c.reply)
	}
	n.release(c.size)
	n.owed.Add(-1)
}

func (n *session) writeReplies() (err error) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for err == nil {
		select {
		case c := <-n.replies:
			n.pen <- struct{}{}
			err = drain(n.out, n.replies, c, n.writeReply, func() bool { return n.owed.Load() > 0 })
		case <-ticker.C:
			if n.pen <- struct{}{}; n.owed.Load() > 0 {
				writeFrame(n.out, frame{id: heartbeatID})
			}
			err = n.out.Flush()
		case <-n.ctx.Done():
			return nil
		}
		<-n.pen
	}
	return err
}
