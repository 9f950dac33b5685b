package rpc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"shardkv/net"
)

// ErrClosed is the failure of a call on a closed Pool.
var ErrClosed = errors.New("the client is closed")

// A Pool keeps a connection to each address that it has called, and a second
// one where it has carried large values. It is safe for concurrent use.
type Pool struct {
	network       net.Network
	perConnection Middleware
	open          context.Context
	close         context.CancelFunc
	running       sync.WaitGroup
	tie           atomic.Pointer[Tie]

	mu          sync.Mutex
	connections map[lane]*connection
	groups      map[string]*subscription // by name
}

// A lane is one of the two connections that an address may have.
type lane struct {
	address string
	bulk    bool
}

type connection struct {
	address string
	call    Handler              // send, inside the Pool's middleware
	peer    atomic.Pointer[Peer] // nil until it has been asked
	drop    context.CancelFunc

	witnessed atomic.Bool // The tie has been brought up to date for this peer.

	dialed chan struct{} // closed once conn or err is set
	conn   *net.Conn
	err    error

	connected bool // guarded by the Pool's lock
}

// NewPool returns a Pool that dials on network, or over TCP if that is nil. Each
// middleware is put around the calls of each new connection.
func NewPool(network net.Network, perConnection ...Middleware) *Pool {
	if network == nil {
		network = net.TCP{}
	}
	p := &Pool{
		network: network, perConnection: Chain(perConnection...),
		connections: map[lane]*connection{}, groups: map[string]*subscription{},
	}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// Close fails the calls under way and drops every connection.
func (p *Pool) Close() {
	// With the lock, connect cannot start a goroutine after we have begun to wait.
	p.mu.Lock()
	p.close()
	p.mu.Unlock()
	p.running.Wait()
}

// Closed reports whether Close has been called.
func (p *Pool) Closed() bool { return p.open.Err() != nil }

// Connect reaches address, and returns a channel that closes when that
// connection fails.
func (p *Pool) Connect(ctx context.Context, address string) (<-chan struct{}, error) {
	c, err := p.connect(ctx, lane{address: address})
	if err != nil {
		return nil, err
	}
	return c.conn.Done(), nil
}

// connect shares one dial among all who need it. It holds no lock while it
// waits, so a slow peer delays only its own callers.
func (p *Pool) connect(ctx context.Context, to lane) (*connection, error) {
	p.mu.Lock()
	if p.Closed() {
		p.mu.Unlock()
		return nil, ErrClosed
	}
	c := p.connections[to]
	if c == nil || c.failed() {
		wanted, drop := context.WithCancel(p.open)
		c = &connection{address: to.address, dialed: make(chan struct{}), drop: drop}
		c.call = p.perConnection(c.send)
		p.connections[to] = c
		p.running.Go(func() { p.maintain(wanted, to, c) })
	}
	connected := c.connected
	p.mu.Unlock()
	if connected {
		return c, nil
	}
	select {
	case <-c.dialed:
		if errors.Is(c.err, context.Canceled) {
			// The caller must not take this for the end of its own context.
			return nil, errors.New("the connection was given up")
		}
		return c, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Disconnect closes the connections to address, and fails the calls that wait on them.
func (p *Pool) Disconnect(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, bulk := range []bool{false, true} {
		if c := p.connections[lane{address, bulk}]; c != nil {
			c.drop()
		}
	}
}

func (c *connection) failed() bool {
	select {
	case <-c.dialed:
		return c.err != nil || c.conn.Err() != nil
	default:
		return false
	}
}

// maintain owns one connection from its dial to its end.
func (p *Pool) maintain(wanted context.Context, to lane, c *connection) {
	defer c.drop()
	c.conn, c.err = net.Dial(wanted, p.network, to.address)
	close(c.dialed)
	if c.err == nil {
		p.mu.Lock()
		c.connected = true
		p.mu.Unlock()
		select {
		case <-c.conn.Done():
		case <-wanted.Done():
		}
		c.conn.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connections[to] == c {
		delete(p.connections, to)
	}
}
