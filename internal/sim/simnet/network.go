// Package simnet is a network in memory that can go wrong on demand. The real
// controller, servers and clients run on it unchanged, inside a testing/synctest
// bubble, where waiting costs no time.
//
// It behaves as TCP does: a connection delivers in order or breaks, and a
// partition holds bytes back until it heals.
package simnet

import (
	"context"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// A Packet is a request or a reply on its way between two hosts.
type Packet struct {
	From, To string
	Request  protocol.Message
	Reply    protocol.Message // nil if this is the request

	sender *conn
}

// Break breaks the packet's connection at both ends, and so loses whatever is on it.
func (p Packet) Break() {
	p.sender.reset()
	p.sender.peer.reset()
}

// Broken reports whether either end of the packet's connection has closed it.
func (p Packet) Broken() bool { return p.sender.isClosed() || p.sender.peer.isClosed() }

// A Fate is what becomes of a Packet. The zero Fate delivers it at once.
type Fate struct {
	Delay time.Duration   // holds up the connection behind it too
	Hold  <-chan struct{} // keeps this packet alone back, until it is closed
	Cut   bool            // the sender's end of the connection breaks now
	Lose  bool            // it never arrives, and the connection breaks
	// Instead arrives in the packet's place, unless it is nil.
	Instead protocol.Message
}

// A Rule decides a Packet's Fate. It is called by one goroutine at a time.
type Rule func(Packet) Fate

// A Network connects hosts. An address is "HOST:PORT".
type Network struct {
	changed trigger.Signal // links were blocked or opened

	mu        sync.Mutex
	listeners map[string]*listener
	blocked   map[[2]string]int // from, to; "*" is every host
	paused    map[string]int
	clocks    sync.Map // of time.Duration, by host: how far ahead its wall clock is

	ruleMu  sync.Mutex
	rule    Rule
	watcher Watcher
	tap     func(Packet)

	closed  chan struct{}
	holding sync.WaitGroup
}

// New returns a Network with no faults.
func New() *Network {
	return &Network{listeners: map[string]*listener{}, blocked: map[[2]string]int{}, paused: map[string]int{}, closed: make(chan struct{})}
}

// Close drops the packets that are still held.
func (n *Network) Close() {
	close(n.closed)
	n.holding.Wait()
}

// SetRule replaces the rule. nil delivers everything.
func (n *Network) SetRule(rule Rule) {
	n.ruleMu.Lock()
	defer n.ruleMu.Unlock()
	n.rule = rule
}

// SetTap shows each packet to tap as it is sent, whatever the rule is.
func (n *Network) SetTap(tap func(Packet)) {
	n.ruleMu.Lock()
	defer n.ruleMu.Unlock()
	n.tap = tap
}

func (n *Network) judge(packet Packet) Fate {
	n.ruleMu.Lock()
	defer n.ruleMu.Unlock()
	if n.watcher != nil {
		n.watcher.Sent(packet)
	}
	if n.tap != nil {
		n.tap(packet)
	}
	if n.rule == nil {
		return Fate{}
	}
	return n.rule(packet)
}

// Block holds back what one host sends to another, in that direction only.
// Either may be "*".
func (n *Network) Block(from, to string) (heal func()) {
	return n.until(func(by int) { n.blocked[[2]string{from, to}] += by })
}

// Isolate cuts a host off in both directions.
func (n *Network) Isolate(host string) (heal func()) {
	return n.until(func(by int) { n.blocked[[2]string{host, "*"}] += by; n.blocked[[2]string{"*", host}] += by })
}

// Pause stops each of a host's goroutines when it next touches the network. As
// under SIGSTOP, its clock runs on and others can still connect to it.
func (n *Network) Pause(host string) (resume func()) {
	return n.until(func(by int) { n.paused[host] += by })
}

func (n *Network) until(adjust func(by int)) (undo func()) {
	change := func(by int) {
		n.mu.Lock()
		adjust(by)
		n.mu.Unlock()
		n.changed.Notify()
	}
	change(1)
	return sync.OnceFunc(func() { change(-1) })
}

func (n *Network) open(from, to string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.blocked[[2]string{from, to}]+n.blocked[[2]string{from, "*"}]+n.blocked[[2]string{"*", to}] == 0
}

func (n *Network) running(host string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.paused[host] == 0
}

// A Host is one machine's view of the Network, and is what a program is given.
type Host struct {
	network *Network
	name    string
}

// Host returns the host with a name.
func (n *Network) Host(name string) Host { return Host{n, name} }

// SetClock steps a host's wall clock, so that it is ahead of the true time by so much.
func (n *Network) SetClock(host string, ahead time.Duration) { n.clocks.Store(host, ahead) }

// WallTime returns what the host's wall clock shows.
func (h Host) WallTime() time.Time {
	stored, _ := h.network.clocks.Load(h.name)
	ahead, _ := stored.(time.Duration)
	return time.Now().Add(ahead)
}

// LookupHost keeps simulated names away from the real DNS. Each host has one name.
func (Host) LookupHost(_ context.Context, host string) ([]string, error) { return []string{host}, nil }

// Dial connects to address, waiting for as long as the way is blocked.
func (h Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	n := h.network
	peer, _, _ := strings.Cut(address, ":")
	if err := n.changed.Until(ctx, func() bool { return n.running(h.name) && n.open(h.name, peer) && n.open(peer, h.name) }); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address]
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := connect(n, h.name, peer)
	select {
	case l.backlog <- far:
		return near, nil
	default:
		return nil, syscall.ECONNREFUSED
	}
}

// Listen accepts connections at address.
func (h Host) Listen(address string) (net.Listener, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[address] != nil {
		return nil, syscall.EADDRINUSE
	}
	n.listeners[address] = &listener{network: n, address: addr(address), backlog: make(chan *conn, 128)}
	return n.listeners[address], nil
}

type addr string

func (addr) Network() string  { return "simnet" }
func (a addr) String() string { return string(a) }

type listener struct {
	network *Network
	address addr
	backlog chan *conn

	// One of these looks inside the program that listens.
	view   ext.View
	config func() *protocol.Config
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Accept() (net.Conn, error) {
	if c, ok := <-l.backlog; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	n := l.network
	n.mu.Lock()
	listening := n.listeners[string(l.address)] == l
	if listening {
		delete(n.listeners, string(l.address))
		close(l.backlog)
	}
	n.mu.Unlock()
	for c := range l.backlog {
		c.Close()
	}
	return nil
}
