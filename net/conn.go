package net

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

var errSilent = errors.New("the peer stopped answering")

// A Conn is a connection to a Server. It is safe for concurrent use. Once it
// fails, every call fails.
type Conn struct {
	conn    net.Conn
	queue   chan frame
	alive   context.Context // ends, with the reason, when the connection fails
	fail    context.CancelCauseFunc
	heard   atomic.Bool // bytes arrived since the last heartbeat interval
	running sync.WaitGroup

	pen chan struct{} // held by whoever uses out
	out *bufio.Writer

	mu         sync.Mutex
	lastID     uint64
	unanswered int // also counts the calls that gave up
	waiting    map[uint64]chan []byte
	spare      []chan []byte
}

// Dial connects to the Server at address.
func Dial(ctx context.Context, network Network, address string) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, errSilent)
	defer cancel()
	conn, err := network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if err = greet(conn); !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	c := &Conn{conn: conn, queue: make(chan frame, maxCalls), waiting: map[uint64]chan []byte{}}
	c.pen, c.out = make(chan struct{}, 1), bufio.NewWriterSize(conn, smallFrameBytes)
	c.alive, c.fail = context.WithCancelCause(context.Background())
	c.running.Go(func() { c.fail(c.readReplies()); c.abandonCalls() })
	c.running.Go(func() { c.fail(c.writeRequests()) })
	c.running.Go(func() { c.fail(c.watchForSilence()); conn.Close() })
	return c, nil
}

// Call sends request and returns the reply. The request must never change
// afterwards, since a call that gives up may leave it in the queue.
func (c *Conn) Call(ctx context.Context, request Body) ([]byte, error) {
	size := request.Size()
	if size > maxFrameBytes {
		return nil, fmt.Errorf("%w: %d bytes are over the limit of %d", ErrNotSent, size, maxFrameBytes)
	}
	id, replied, alone := c.expect(ctx)
	if replied == nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, c.failure(ctx))
	}
	f := frame{id, request, size}
	if sent := alone && c.writeNow(f); !sent && !c.enqueue(ctx, f) {
		c.settle(id, true)
		return nil, fmt.Errorf("%w: %w", ErrNotSent, c.failure(ctx))
	}
	var reply []byte
	select {
	case reply = <-replied:
	case <-ctx.Done():
		if c.settle(id, false) != nil {
			return nil, ctx.Err()
		}
		reply = <-replied // It arrived in the same instant.
	}
	c.recycle(replied)
	if reply == nil {
		return nil, c.failure(ctx)
	}
	return reply, nil
}

// writeNow spares a lone call the switch to the writer. The peer has read all
// that went before, so a small frame cannot block.
func (c *Conn) writeNow(f frame) bool {
	if f.size > bufferBytes/2 {
		return false
	}
	select {
	case c.pen <- struct{}{}:
		defer func() { <-c.pen }()
	default:
		return false
	}
	writeFrame(c.out, f)
	if err := c.out.Flush(); err != nil {
		c.fail(err)
	}
	return true
}

func (c *Conn) enqueue(ctx context.Context, f frame) bool {
	select {
	case c.queue <- f:
		return true
	default: // Watching all three channels costs several times as much.
	}
	select {
	case c.queue <- f:
		return true
	case <-ctx.Done():
	case <-c.alive.Done():
	}
	return false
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

func (c *Conn) failure(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.Err()
}

// expect returns no channel if the call is too late.
func (c *Conn) expect(ctx context.Context) (id uint64, replied chan []byte, alone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil || c.alive.Err() != nil {
		return 0, nil, false
	}
	if last := len(c.spare) - 1; last >= 0 {
		replied, c.spare = c.spare[last], c.spare[:last]
	} else {
		replied = make(chan []byte, 1)
	}
	c.lastID, c.unanswered = c.lastID+1, c.unanswered+1
	c.waiting[c.lastID] = replied
	return c.lastID, replied, c.unanswered == 1
}

func (c *Conn) recycle(replied chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.spare) < maxCalls {
		c.spare = append(c.spare, replied)
	}
}

// settle stops waiting for a reply, and returns nil if nobody was. The call is
// over if no reply will come after this.
func (c *Conn) settle(id uint64, over bool) chan []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	replied := c.waiting[id]
	if delete(c.waiting, id); over {
		c.unanswered--
	}
	return replied
}

// abandonCalls answers every call with nil, once the connection has failed.
func (c *Conn) abandonCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, replied := range c.waiting {
		replied <- nil
		delete(c.waiting, id)
	}
}

func (c *Conn) callsUnderWay() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *Conn) readReplies() error {
	r := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		defer c.heard.Store(true)
		return c.conn.Read(p)
	}), bufferBytes)
	for {
		id, size, err := readHeader(r)
		if errors.Is(err, io.EOF) {
			return errors.New("the peer closed the connection")
		}
		if err != nil {
			return err
		}
		reply, err := readBody(r, []byte{}, size)
		if err != nil {
			return err
		}
		if replied := c.settle(id, id != heartbeatID); replied != nil {
			replied <- reply
		}
	}
}

func (c *Conn) writeRequests() error {
	for {
		select {
		case request := <-c.queue:
			c.pen <- struct{}{}
			err := drain(c.out, c.queue, request, func(f frame) { writeFrame(c.out, f) }, func() bool { return c.callsUnderWay() > 1 })
			if <-c.pen; err != nil {
				return err
			}
		case <-c.alive.Done():
			return nil
		}
	}
}

// watchForSilence counts ticks rather than time, so that a pause of our own is
// not blamed on the peer.
func (c *Conn) watchForSilence() error {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for silent := 0; silent < silentHeartbeats; {
		select {
		case <-ticker.C:
		case <-c.alive.Done():
			return nil
		}
		if c.heard.Swap(false) {
			silent = 0
		} else if silent > 0 || c.callsUnderWay() > 0 {
			// Once it has begun, the count outlasts callers who give up sooner.
			silent++
		}
	}
	return errSilent
}
