package net

// This file is the server's side of one connection. Its invariants:
//
//   - One goroutine at a time is the reader. It starts a goroutine for each
//     request, except for a brief request, which it answers itself ("inline").
//     If an inline handler has to wait, a new goroutine becomes the reader.
//   - Only the holder of the write lock touches the output buffer. That is the
//     writer goroutine, or the reader when it has an inline reply.
//   - A request counts against the memory limits from the moment it is read
//     until its reply is written. So a peer that does not read its replies soon
//     cannot send requests either.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/internal/budget"
)

// A session is the server's side of one connection.
type session struct {
	server     *Server
	conn       net.Conn
	ctx        context.Context         // ends when the connection fails
	fail       context.CancelCauseFunc // ends ctx; the first reason is kept
	window     *semaphore.Weighted     // bounds the calls under way; see windowCost
	replies    chan call               // never full, since the window admits only maxCalls
	unanswered atomic.Int64            // requests that have begun to arrive, and have no reply yet
	running    sync.WaitGroup

	// These belong to whichever goroutine is the reader.
	in          *bufio.Reader
	readTimeout time.Duration // for the next bytes, or zero between frames
	unflushed   bool          // the reader has left inline replies in out

	writeLock writeLock
	out       *bufio.Writer
}

// A call is one request on its way from the reader to the writer.
type call struct {
	id      uint64
	request []byte
	reply   frame // has no body if the handler failed

	windowCost int64         // what the call holds of its connection's window
	memory     *budget.Share // what it holds of the server's memory; nil for a small request
}

// serve answers conn until it fails, and returns why.
func (s *Server) serve(ctx context.Context, conn net.Conn) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer conn.Close()
	// Closing the connection is what wakes a goroutine that is blocked on it.
	cancelClose := context.AfterFunc(ctx, func() { conn.Close() })
	defer cancelClose()

	_ = conn.SetDeadline(time.Now().Add(stallTimeout))
	if err := greet(conn); err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Time{})

	session := s.newSession(withPeer(ctx, conn), fail, tune(conn))
	session.run()
	return context.Cause(ctx)
}

func (s *Server) newSession(ctx context.Context, fail context.CancelCauseFunc, conn net.Conn) *session {
	session := &session{
		server:    s,
		conn:      conn,
		ctx:       ctx,
		fail:      fail,
		window:    semaphore.NewWeighted(connectionWindow),
		replies:   make(chan call, maxCalls),
		writeLock: newWriteLock(),
	}
	session.in = bufio.NewReaderSize(session, bufferBytes)
	session.out = bufio.NewWriterSize(session, bufferBytes)
	return session
}

// run returns when the connection has failed and every handler has returned.
func (s *session) run() {
	s.running.Go(s.readRequests)
	err := s.writeReplies()
	s.fail(err)
	s.running.Wait()
	// These replies will never be sent, but other connections need their memory.
	for len(s.replies) > 0 {
		s.release(<-s.replies)
	}
}

// Read refills the input buffer. It gives up on a peer that stops in the middle
// of a frame. Between frames, a peer may be idle for as long as it likes.
func (s *session) Read(p []byte) (int, error) {
	// The peer may send nothing more until it has the replies that we hold.
	if err := s.flushInlineReplies(); err != nil {
		return 0, err
	}
	if s.readTimeout > 0 {
		_ = s.conn.SetReadDeadline(time.Now().Add(s.readTimeout))
		defer func() { _ = s.conn.SetReadDeadline(time.Time{}) }()
	}
	return s.conn.Read(p)
}

// Write empties the output buffer. It gives up on a peer that does not read.
func (s *session) Write(p []byte) (int, error) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	written, err := s.conn.Write(p)
	return written, explainStall(err)
}

// WriteString is Write for a large value, which need not pass through the buffer.
func (s *session) WriteString(text string) (written int, err error) {
	for written < len(text) && err == nil {
		_ = s.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, err = io.WriteString(s.conn, text[written:min(len(text), written+largeWriteBytes)])
		written += n
	}
	return written, explainStall(err)
}

func explainStall(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("it does not read its replies: %w", err)
	}
	return err
}

// readRequests is the reader. It returns when the connection fails, or when
// another goroutine has become the reader.
func (s *session) readRequests() {
	for {
		c, brief, err := s.readRequest()
		if err != nil {
			s.fail(err)
			return
		}
		if !brief {
			s.running.Go(func() { s.answerAside(c) })
			continue
		}
		if stillReader := s.answerInline(c); !stillReader {
			return
		}
	}
}

// readRequest reads the next request. The bytes of a brief request are not
// copied: they are a part of the input buffer, and valid until the next read.
func (s *session) readRequest() (c call, brief bool, err error) {
	s.readTimeout = 0
	if _, err := s.in.Peek(1); err != nil {
		return c, false, err
	}
	s.readTimeout = stallTimeout
	// Heartbeats begin now, because the caller also waits while its request waits for room.
	s.unanswered.Add(1)

	id, size, err := readHeader(s.in)
	if err != nil {
		return c, false, err
	}
	c = call{id: id, windowCost: windowCost(size)}
	if err := s.enterWindow(c.windowCost); err != nil {
		return c, false, err
	}
	if s.server.brief != nil && size <= bufferBytes {
		c.request, err = s.in.Peek(size)
		if err != nil {
			return c, false, cutShort(err)
		}
		if s.server.brief(c.request) {
			_, err = s.in.Discard(size)
			return c, true, err
		}
	}
	c.request, c.memory, err = s.copyBody(size)
	return c, false, err
}

// windowCost returns what a request of size bytes takes of its connection's
// window. Every request takes at least a minimum, which bounds their number. A
// large one takes only that, because its bytes count against the server's memory.
func windowCost(size int) int64 {
	const minimum = connectionWindow / maxCalls
	if size > smallFrameBytes {
		return minimum
	}
	return int64(max(size, minimum))
}

// enterWindow waits until the connection has room for another request.
func (s *session) enterWindow(cost int64) error {
	if s.window.TryAcquire(cost) {
		return nil
	}
	// The wait may be long, and replies that are ready must not share it.
	if err := s.flushInlineReplies(); err != nil {
		return err
	}
	return s.window.Acquire(s.ctx, cost)
}

// copyBody reads a request into bytes of its own. For a large request it also
// returns the share of the server's memory that those bytes hold.
func (s *session) copyBody(size int) ([]byte, *budget.Share, error) {
	// The first bytes are read before any memory is reserved. Otherwise a peer
	// could take what other connections need by sending only a header.
	body, err := readBody(s.in, nil, min(size, smallFrameBytes))
	if err != nil || size <= smallFrameBytes {
		return body, nil, err
	}
	memory := s.server.poolFor(size).NewShare()
	if err := memory.Await(s.ctx, size); err != nil {
		return nil, nil, err
	}

	// Other connections may now be waiting for this memory, so the peer must
	// neither pause for long nor send slowly.
	s.readTimeout = sharedStallTimeout
	allowed := stallTimeout + time.Duration(size)*time.Second/slowestRate
	tooSlow := time.AfterFunc(allowed, func() {
		s.fail(fmt.Errorf("it sends a frame of %d bytes too slowly", size))
	})
	defer tooSlow.Stop()
	body, err = readBody(s.in, body, size)
	if err != nil {
		memory.Release()
		return nil, nil, err
	}
	return body, memory, nil
}

// A callContext is the context of one call's handler.
//
// A handler that runs inline must not block the reader, and the context is how
// the session finds out that it is about to: whatever waits asks for Done first.
type callContext struct {
	context.Context
	session *session
	call    call
	parked  *budget.Share // what the call holds of the waiting room, if it is there

	// For an inline handler, two events race to set decided, and the first
	// settles who reads next:
	//
	//  1. Done is called. A new goroutine becomes the reader.
	//  2. The handler returns. Its goroutine remains the reader.
	//
	// The loser does nothing. So a second call of Done, or one from a goroutine
	// that outlives the handler, cannot start a second reader.
	decided atomic.Bool
}

// Done hands the reading over to a new goroutine, if the handler is still
// running and has not done so before.
func (c *callContext) Done() <-chan struct{} {
	if c.decided.CompareAndSwap(false, true) {
		c.session.running.Go(c.session.readRequests)
	}
	return c.Context.Done()
}

// Value lets budget.Park find the call.
func (c *callContext) Value(key any) any {
	if key == (budget.ParkerKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Park implements budget.Parker.
func (c *callContext) Park() bool {
	if c.parked != nil {
		return true
	}
	share := c.session.server.parked.NewShare()
	if !share.Resize(max(len(c.call.request), parkedMinimum)) {
		return false
	}
	c.parked = share
	c.session.release(c.call)
	c.call.memory = nil
	return true
}

// answer runs the handler, and returns the call with its reply. It returns false
// if the connection has failed, and the call holds nothing.
func (c *callContext) answer() (call, bool) {
	s := c.session
	reply, err := s.server.handle(c, c.call.request)
	c.call.request = nil // A reply that waits in the queue must not keep the request alive.
	if err != nil {
		s.fail(err)
	} else {
		c.call.reply = frame{id: c.call.id, body: reply, size: reply.Size()}
	}
	if c.parked != nil {
		// The window is what bounds the replies that wait for the writer.
		defer c.parked.Release()
		if s.window.Acquire(s.ctx, c.call.windowCost) != nil {
			return call{}, false
		}
	}
	return c.call, true
}

// answerAside answers a request on a goroutine of its own.
func (s *session) answerAside(request call) {
	ctx := &callContext{Context: s.ctx, session: s, call: request}
	ctx.decided.Store(true)
	if c, ok := ctx.answer(); ok {
		s.replies <- c
	}
}

// answerInline answers a brief request on the reader's goroutine, and reports
// whether that goroutine is still the reader.
func (s *session) answerInline(request call) (stillReader bool) {
	ctx := &callContext{Context: s.ctx, session: s, call: request}
	c, ok := ctx.answer()
	stillReader = ctx.decided.CompareAndSwap(false, true)
	if !ok {
		return stillReader
	}

	// The reply goes to the writer if the reader's fields are no longer ours, if
	// it is so large that writing it would hold up the reading, or if the writer
	// has the lock, since the writer may be stuck on a slow peer.
	if !stillReader || c.reply.size > bufferBytes || !s.writeLock.tryLock() {
		s.replies <- c
		return stillReader
	}
	s.writeReply(c)
	s.unflushed = true
	s.writeLock.unlock()
	return true
}

// flushInlineReplies is called by the reader before it waits. Putting the flush
// off until then lets requests that came in one system call be answered in one.
func (s *session) flushInlineReplies() error {
	if !s.unflushed {
		return nil
	}
	s.unflushed = false
	if !s.writeLock.tryLock() {
		// The writer took the lock after our replies were in the buffer, and it
		// always flushes before it unlocks. So the replies are not left behind.
		return nil
	}
	defer s.writeLock.unlock()
	return s.out.Flush()
}

// writeReplies is the writer. It sends the queued replies, and the heartbeats,
// until the connection fails.
func (s *session) writeReplies() error {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case c := <-s.replies:
			s.writeLock.lock()
			err = writeQueued(s.out, c, s.replies, s.writeReply, s.owesReplies)
			s.writeLock.unlock()
		case <-ticker.C:
			err = s.sendHeartbeat()
		case <-s.ctx.Done():
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) owesReplies() bool { return s.unanswered.Load() > 0 }

// sendHeartbeat tells a caller that is waiting that the server is still there.
func (s *session) sendHeartbeat() error {
	s.writeLock.lock()
	defer s.writeLock.unlock()
	if s.owesReplies() {
		writeFrame(s.out, frame{id: heartbeatID})
	}
	// The flush is needed even without a heartbeat: flushInlineReplies counts on it.
	return s.out.Flush()
}

// writeReply ends a call. The caller holds the write lock.
func (s *session) writeReply(c call) {
	if c.reply.body != nil {
		writeFrame(s.out, c.reply)
	}
	s.release(c)
	s.unanswered.Add(-1)
}

// release makes the room that a call held available to other calls.
func (s *session) release(c call) {
	s.window.Release(c.windowCost)
	if c.memory != nil {
		c.memory.Release()
	}
}
