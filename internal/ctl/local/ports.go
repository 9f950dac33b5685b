package local

import (
	stdnet "net"
	"sync"

	"shardkv/internal/rpc"
	"shardkv/net"
)

// Ports is a Network whose ports can be opened ahead of their programs. The members
// of a group must know each other's ports before they start.
type Ports struct {
	net.Network

	mu      sync.Mutex
	waiting map[string]stdnet.Listener
}

// Open opens a port, and returns its address. Port 0 picks a free one.
func (p *Ports) Open(wanted string) (address string, err error) {
	listener, address, err := rpc.Listen(p.Network, wanted, "")
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == nil {
		p.waiting = map[string]stdnet.Listener{}
	}
	p.waiting[address] = listener
	return address, nil
}

// Listen hands out the port that Open opened. For a restart, it opens the port again.
func (p *Ports) Listen(address string) (stdnet.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if listener, found := p.waiting[address]; found {
		delete(p.waiting, address)
		return listener, nil
	}
	return p.Network.Listen(address)
}

// Close closes the ports of the programs that never started.
func (p *Ports) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.waiting {
		listener.Close()
	}
	return nil
}
