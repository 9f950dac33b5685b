package net

// This file is the caller's side of a connection. Its invariants:
//
//   - Every call has an ID that the connection never uses again, so replies may
//     come in any order.
//   - A call that waits has a channel in Conn.waiting. Whoever removes the
//     channel from that map, and nobody else, may send on it, and only once.
//   - Only the holder of the write lock touches the output buffer.
//   - An error wraps ErrNotSent only if no byte of the request can have left.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNotSent marks the failure of a call that certainly never reached the peer.
var ErrNotSent = errors.New("not sent")

var (
	errSilent     = errors.New("the peer stopped answering")
	errPeerClosed = errors.New("the peer closed the connection")
)

// A Conn is a connection to a Server. It is safe for concurrent use. Once it
// fails, every call fails.
type Conn struct {
	conn    net.Conn
	queue   chan frame              // requests for the writer goroutine
	alive   context.Context         // ends when the connection fails
	fail    context.CancelCauseFunc // ends alive; the first reason is kept
	heard   atomic.Bool             // bytes have arrived in this heartbeat interval
	running sync.WaitGroup

	in        *bufio.Reader
	writeLock writeLock
	out       *bufio.Writer
	shortcuts

	mu         sync.Mutex
	lastID     uint64
	waiting    map[uint64]chan []byte // by call ID; nil is sent if the connection fails
	unanswered int                    // the calls in waiting, and those that gave up before their reply
	spare      []chan []byte          // empty channels, kept to save an allocation for each call
}

// Dial connects to the Server at address.
func Dial(ctx context.Context, network Network, address string) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, errSilent)
	defer cancel()
	conn, err := network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	// Closing the connection is what interrupts a greeting that takes too long.
	cancelClose := context.AfterFunc(ctx, func() { conn.Close() })
	err = greet(conn)
	if !cancelClose() {
		// The connection is being closed, even if the greeting was just in time.
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return startConn(tune(conn)), nil
}

// startConn starts a Conn's three goroutines. When any of them fails, all end.
func startConn(conn net.Conn) *Conn {
	c := &Conn{
		conn:      conn,
		queue:     make(chan frame, maxCalls),
		writeLock: newWriteLock(),
		out:       bufio.NewWriterSize(conn, bufferBytes),
		waiting:   map[uint64]chan []byte{},
	}
	c.in = bufio.NewReaderSize(notingReader{conn, &c.heard}, bufferBytes)
	c.alive, c.fail = context.WithCancelCause(context.Background())
	c.prepareShortcuts()
	c.running.Go(func() {
		c.fail(c.readReplies())
		c.failWaitingCalls()
	})
	c.running.Go(func() {
		c.fail(c.writeRequests())
	})
	c.running.Go(func() {
		c.fail(c.watchForSilence())
		conn.Close() // This wakes the other two, if they are blocked on the connection.
	})
	return c
}

// Call sends request and returns the reply. The request must never change
// afterwards, since a call that gives up may leave it in the queue.
func (c *Conn) Call(ctx context.Context, request Body) ([]byte, error) {
	size := request.Size()
	if size > maxFrameBytes {
		return nil, fmt.Errorf("%w: %d bytes are over the limit of %d", ErrNotSent, size, maxFrameBytes)
	}
	id, replied, alone := c.register(ctx)
	if replied == nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, c.failure(ctx))
	}
	f := frame{id: id, body: request, size: size}
	written := alone && c.sendAlone(ctx, f)
	if !written && !c.enqueue(ctx, f) {
		c.finish(id)
		return nil, fmt.Errorf("%w: %w", ErrNotSent, c.failure(ctx))
	}

	var reply []byte
	select {
	case reply = <-replied:
	case <-ctx.Done():
		if c.giveUp(id) {
			return nil, ctx.Err()
		}
		// The reader removed our channel first, so it is about to send on it.
		reply = <-replied
	}
	c.recycle(replied)
	if reply == nil {
		return nil, c.failure(ctx)
	}
	return reply, nil
}

// Done is closed when the connection fails.
func (c *Conn) Done() <-chan struct{} { return c.alive.Done() }

// Err returns why the connection failed, or nil if it has not.
func (c *Conn) Err() error {
	if c.alive.Err() == nil {
		return nil
	}
	return context.Cause(c.alive)
}

// Close fails every call under way, and waits for the Conn's goroutines.
func (c *Conn) Close() error {
	c.fail(net.ErrClosed)
	c.running.Wait()
	return nil
}

// failure returns why a call cannot go on.
func (c *Conn) failure(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.Err()
}

// register gives a call its ID and the channel for its reply, and reports
// whether it is the only unanswered call. It returns a nil channel if ctx has
// ended or the connection has failed.
func (c *Conn) register(ctx context.Context) (id uint64, replied chan []byte, alone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// This check is made under the lock, and failWaitingCalls takes the lock
	// after alive has ended. So a call is either refused here or failed there,
	// and never waits on a connection that nobody reads.
	if ctx.Err() != nil || c.alive.Err() != nil {
		return 0, nil, false
	}
	if last := len(c.spare) - 1; last >= 0 {
		replied = c.spare[last]
		c.spare = c.spare[:last]
	} else {
		replied = make(chan []byte, 1)
	}
	c.lastID++
	c.unanswered++
	c.waiting[c.lastID] = replied
	return c.lastID, replied, c.unanswered == 1
}

// finish records that nothing more will come for a call. It returns the call's
// channel, or nil if the caller has given up.
func (c *Conn) finish(id uint64) chan []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	replied := c.waiting[id]
	delete(c.waiting, id)
	c.unanswered--
	return replied
}

// giveUp stops waiting for a reply, and reports whether it was in time to do so.
// The call still counts as unanswered, because its request may still be on its way.
func (c *Conn) giveUp(id uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, waiting := c.waiting[id]
	delete(c.waiting, id)
	return waiting
}

// recycle keeps a channel whose one value has been received, for another call.
func (c *Conn) recycle(replied chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.spare) < maxCalls {
		c.spare = append(c.spare, replied)
	}
}

// failWaitingCalls wakes every caller, once the connection has failed.
func (c *Conn) failWaitingCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, replied := range c.waiting {
		delete(c.waiting, id)
		replied <- nil
	}
}

func (c *Conn) callsUnderWay() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting)
}

// writeDirectly sends the only unanswered call from its caller's goroutine,
// which saves a switch to the writer. It reports whether it did.
//
// A caller must never block on the socket, where it could not see its context
// end. Here it cannot: the peer has answered, and so has read, all that was sent
// before, and a small frame fits in the empty socket.
func (c *Conn) writeDirectly(f frame) bool {
	if f.size > bufferBytes/2 || !c.writeLock.tryLock() {
		return false
	}
	defer c.writeLock.unlock()
	writeFrame(c.out, f)
	if err := c.out.Flush(); err != nil {
		// Some of the bytes may have left, so the call still counts as sent.
		c.fail(err)
	}
	return true
}

// enqueue gives f to the writer, unless ctx ends or the connection fails first.
func (c *Conn) enqueue(ctx context.Context, f frame) bool {
	if c.alive.Err() != nil {
		return false
	}
	// There is nearly always room, and trying one channel costs a fraction of
	// watching three.
	select {
	case c.queue <- f:
		return true
	default:
	}
	select {
	case c.queue <- f:
		return true
	case <-ctx.Done():
		return false
	case <-c.alive.Done():
		return false
	}
}

// writeRequests is the writer. It sends the queued requests until the connection fails.
func (c *Conn) writeRequests() error {
	write := func(f frame) { writeFrame(c.out, f) }
	hasOtherCallers := func() bool { return c.callsUnderWay() > 1 }
	for {
		select {
		case request := <-c.queue:
			c.writeLock.lock()
			if request.size > c.out.Size() && c.out.Size() < smallFrameBytes {
				// Most connections never need the larger buffer. The old one has been flushed.
				c.out = bufio.NewWriterSize(c.conn, smallFrameBytes)
			}
			err := writeQueued(c.out, request, c.queue, write, hasOtherCallers)
			c.writeLock.unlock()
			if err != nil {
				return err
			}
		case <-c.alive.Done():
			return nil
		}
	}
}

// readReplies is the reader. It runs until the connection fails.
func (c *Conn) readReplies() error {
	for {
		if err := c.readReply(); err != nil {
			return err
		}
		if err := c.restReader(); err != nil {
			return err
		}
	}
}

// readReply reads one frame, and gives it to its caller.
func (c *Conn) readReply() error {
	id, size, err := readHeader(c.in)
	if errors.Is(err, io.EOF) {
		return errPeerClosed
	}
	if err != nil {
		return err
	}
	// An empty reply must not be nil, which would tell its caller of a failure.
	reply, err := readBody(c.in, []byte{}, size)
	if err != nil || id == heartbeatID {
		return err
	}
	if replied := c.finish(id); replied != nil {
		replied <- reply
	}
	return nil
}

// A notingReader sets heard whenever bytes arrive. Any bytes are a sign of life, so
// a large reply that arrives slowly is not taken for silence.
type notingReader struct {
	conn  net.Conn
	heard *atomic.Bool
}

func (r notingReader) Read(p []byte) (int, error) {
	n, err := r.conn.Read(p)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

// watchForSilence returns errSilent if the peer owes a reply and sends nothing,
// not even a heartbeat. It counts ticks rather than time, so that a pause of our
// own process is not blamed on the peer.
func (c *Conn) watchForSilence() error {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	silentTicks := 0
	for silentTicks < silentHeartbeats {
		select {
		case <-ticker.C:
		case <-c.alive.Done():
			return nil
		}
		if c.heard.Swap(false) {
			silentTicks = 0
		} else if silentTicks > 0 || c.callsUnderWay() > 0 {
			// A count that has begun goes on with no call under way. Otherwise callers
			// with short timeouts would keep a dead connection in use for ever.
			silentTicks++
		}
	}
	return errSilent
}
