package simnet

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"shardkv/internal/protocol"
)

// The wire's layout, as far as is needed to tell packets apart.
const (
	greetingBytes = 8
	headerBytes   = 12
)

// A conn is one end of a connection.
type conn struct {
	network    *Network
	host       string
	peer       *conn
	dialed     bool
	wake       chan struct{} // something arrived, or the peer closed
	closed     chan struct{}
	closedOnce sync.Once
	whyClosed  error // set before closed is

	*shared
	inbox    []segment
	held     int // packets on their way here, out of order
	unsent   []byte
	greeted  bool
	deadline time.Time
}

// shared is what both ends use. Its lock covers their fields too.
type shared struct {
	mu       sync.Mutex
	requests map[uint64]protocol.Message // unanswered, by call ID
}

type segment struct {
	data   []byte
	due    time.Time
	packet Packet // the zero Packet for a greeting or a heartbeat
}

func connect(n *Network, from, to string) (near, far *conn) {
	s := &shared{requests: map[uint64]protocol.Message{}}
	end := func(host string) *conn {
		return &conn{network: n, host: host, shared: s, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	}
	near, far = end(from), end(to)
	near.peer, far.peer, near.dialed = far, near, true
	return near, far
}

func (c *conn) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func (c *conn) Close() error {
	c.end(net.ErrClosed)
	return nil
}

// reset closes this end as a fault of the network would.
func (c *conn) reset() { c.end(syscall.ECONNRESET) }

func (c *conn) end(why error) {
	c.closedOnce.Do(func() {
		c.whyClosed = why
		close(c.closed)
	})
	c.peer.notify()
}

func (c *conn) notify() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		changed := c.network.changed.Next()
		n, retryAt, err := c.tryRead(p)
		if n > 0 || err != nil {
			return n, err
		}
		var due <-chan time.Time
		if !retryAt.IsZero() {
			due = time.After(time.Until(retryAt))
		}
		select {
		case <-c.wake:
		case <-c.closed:
		case <-changed:
		case <-due:
		}
	}
}

func (c *conn) tryRead(p []byte) (n int, retryAt time.Time, err error) {
	running, open := c.network.running(c.host), c.network.open(c.peer.host, c.host)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := time.Now(); {
	case c.isClosed():
		return 0, now, c.whyClosed
	case !running:
		return 0, time.Time{}, nil
	case open && len(c.inbox) > 0 && c.inbox[0].due.After(now):
		return 0, c.inbox[0].due, nil
	case open && len(c.inbox) > 0:
		n = copy(p, c.inbox[0].data)
		c.inbox[0].data = c.inbox[0].data[n:]
		if len(c.inbox[0].data) == 0 {
			if packet := c.inbox[0].packet; packet.sender != nil && c.network.watcher != nil {
				c.network.watcher.Arrived(packet)
			}
			c.inbox = c.inbox[1:]
		}
		return n, now, nil
	case open && c.held == 0 && c.peer.isClosed():
		return 0, now, io.EOF
	case !c.deadline.IsZero() && !c.deadline.After(now):
		return 0, now, os.ErrDeadlineExceeded
	}
	return 0, c.deadline, nil
}

// Write never waits for the reader: the buffers are endless.
func (c *conn) Write(p []byte) (int, error) {
	for changed := c.network.changed.Next(); !c.network.running(c.host) && !c.isClosed(); changed = c.network.changed.Next() {
		select {
		case <-changed:
		case <-c.closed:
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsent = append(c.unsent, p...)
	for size := c.nextSize(); size <= len(c.unsent) && !c.isClosed(); size = c.nextSize() {
		data := c.unsent[:size:size]
		c.unsent = c.unsent[size:]
		if !c.greeted || size == headerBytes {
			c.peer.receive(segment{data: data}, 0) // a greeting or a heartbeat
		} else {
			c.send(segment{data: data, packet: c.decode(data)})
		}
		c.greeted = true
	}
	if c.isClosed() {
		return 0, c.whyClosed
	}
	return len(p), nil
}

func (c *conn) nextSize() int {
	switch {
	case !c.greeted:
		return greetingBytes
	case len(c.unsent) < headerBytes:
		return headerBytes
	}
	return headerBytes + int(binary.BigEndian.Uint32(c.unsent))
}

func (c *conn) decode(frame []byte) Packet {
	message, err := protocol.Decode(frame[headerBytes:])
	if err != nil {
		panic("a program sent what it cannot read: " + err.Error())
	}
	id, packet := binary.BigEndian.Uint64(frame[4:]), Packet{From: c.host, To: c.peer.host, sender: c}
	if c.dialed {
		packet.Request, c.requests[id] = message, message
	} else {
		packet.Request, packet.Reply = c.requests[id], message
		delete(c.requests, id)
	}
	return packet
}

func (c *conn) send(s segment) {
	fate := c.network.judge(s.packet)
	if fate.Cut || fate.Lose {
		defer c.reset()
	}
	if fate.Instead != nil {
		body := protocol.Encode(fate.Instead)
		s.data = slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(body))), s.data[4:headerBytes], body)
	}
	switch {
	case fate.Lose:
	case fate.Hold == nil:
		c.peer.receive(s, fate.Delay)
	default:
		c.peer.held++
		c.network.holding.Go(func() {
			select {
			case <-fate.Hold:
			case <-c.network.closed:
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.peer.held--
			c.peer.receive(s, fate.Delay)
		})
	}
}

func (c *conn) receive(s segment, delay time.Duration) {
	s.due = time.Now().Add(delay)
	c.inbox = append(c.inbox, s)
	c.notify()
}

func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	return nil
}

func (c *conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }
func (c *conn) SetWriteDeadline(time.Time) error     { return nil }
func (c *conn) LocalAddr() net.Addr                  { return addr(c.host) }
func (c *conn) RemoteAddr() net.Addr                 { return addr(c.peer.host) }
