package up

import (
	stdnet "net"

	"shardkv/internal/rpc"
	"shardkv/net"
)

// ports is a Network whose ports are open already. The members of a group must
// know each other's before they start, and a manifest must record none that is
// another program's.
type ports struct {
	net.Network
	listeners map[string]stdnet.Listener
}

// open opens every port in layout, and writes the chosen one in place of a 0.
func (p *ports) open(layout *Layout) error {
	p.listeners = map[string]stdnet.Listener{}
	for _, group := range layout.groups() {
		for i, wanted := range group.Members {
			listener, addr, err := rpc.Listen(p.Network, wanted, "")
			if err != nil {
				return err
			}
			group.Members[i], p.listeners[addr] = addr, listener
		}
	}
	return nil
}

func (p *ports) Listen(addr string) (stdnet.Listener, error) {
	return p.listeners[addr], nil
}

// close matters only for the ports of members that never started.
func (p *ports) close() {
	for _, listener := range p.listeners {
		listener.Close()
	}
}
