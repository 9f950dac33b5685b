// Package rpc joins package net, which moves bytes, to package protocol,
// which gives them meaning: it calls groups and serves messages.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"shardkv/internal/protocol"
	"shardkv/net"
)

// ErrClosed is the failure of a call on a closed Pool.
var ErrClosed = errors.New("the client is closed")

// A Pool keeps a connection to each address that it has called, and a second
// where it has carried large values.
type Pool struct {
	network net.Network
	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	dials  map[lane]*dial
	groups map[string]*subscription // by name
}

type dial struct {
	done chan struct{}
	drop context.CancelFunc
	conn *net.Conn
	err  error

	bundlers  bundlers
	connected bool // guarded by the Pool's lock
}

// NewPool returns a Pool that dials on network, or over TCP if that is nil.
func NewPool(network net.Network) *Pool {
	if network == nil {
		network = net.TCP{}
	}
	p := &Pool{network: network, dials: map[lane]*dial{}, groups: map[string]*subscription{}}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// Close fails the calls under way and drops every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	p.close()
	p.mu.Unlock()
	p.running.Wait()
}

// Closed reports whether Close has been called.
func (p *Pool) Closed() bool { return p.open.Err() != nil }

func (p *Pool) call(ctx context.Context, to lane, request protocol.Message) (protocol.Message, error) {
	d, err := p.connect(ctx, to)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", net.ErrNotSent, err)
	}
	return d.bundlers.call(ctx, d.conn, request)
}

// exchange sends one message, and returns its reply.
func exchange(ctx context.Context, conn *net.Conn, request protocol.Message) (protocol.Message, error) {
	data, err := conn.Call(ctx, protocol.Body{Message: request})
	if err != nil {
		return nil, err
	}
	reply, err := protocol.Decode(data)
	if refusal, ok := reply.(*protocol.Refusal); ok {
		return nil, refusal
	}
	return reply, err
}

// Connect reaches address, and returns a channel that closes when that
// connection fails.
func (p *Pool) Connect(ctx context.Context, address string) (<-chan struct{}, error) {
	d, err := p.connect(ctx, lane{address: address})
	if err != nil {
		return nil, err
	}
	return d.conn.Done(), nil
}

// connect shares one dial among all who need it, and holds no lock meanwhile,
// so a slow peer delays only its own callers.
func (p *Pool) connect(ctx context.Context, to lane) (*dial, error) {
	p.mu.Lock()
	if p.Closed() {
		p.mu.Unlock()
		return nil, ErrClosed
	}
	d := p.dials[to]
	if d == nil || d.failed() {
		wanted, drop := context.WithCancel(p.open)
		d = &dial{done: make(chan struct{}), drop: drop}
		p.dials[to] = d
		p.running.Go(func() { p.maintain(wanted, to, d) })
	}
	connected := d.connected
	p.mu.Unlock()
	if connected {
		return d, nil
	}
	select {
	case <-d.done:
		if errors.Is(d.err, context.Canceled) {
			return nil, errors.New("the connection was given up") // not by this caller
		}
		return d, d.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// drop fails the calls that wait on address.
func (p *Pool) drop(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, bulk := range []bool{false, true} {
		if d := p.dials[lane{address, bulk}]; d != nil {
			d.drop()
		}
	}
}

func (d *dial) failed() bool {
	select {
	case <-d.done:
		return d.err != nil || d.conn.Err() != nil
	default:
		return false
	}
}

// maintain owns one connection from its dial to its end.
func (p *Pool) maintain(wanted context.Context, to lane, d *dial) {
	defer d.drop()
	d.conn, d.err = net.Dial(wanted, p.network, to.address)
	close(d.done)
	if d.err == nil {
		p.mu.Lock()
		d.connected = true
		p.mu.Unlock()
		select {
		case <-d.conn.Done():
		case <-wanted.Done():
		}
		d.conn.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dials[to] == d {
		delete(p.dials, to)
	}
}
