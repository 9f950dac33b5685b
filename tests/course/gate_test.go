package course

import (
	"context"
	stdnet "net"

	"shardkv/net"
)

// A gate is a network that keeps some connections waiting until it is opened.
type gate struct {
	net.TCP
	holds  func(address string) bool
	opened chan struct{}
}

func newGate(holds func(address string) bool) *gate {
	return &gate{holds: holds, opened: make(chan struct{})}
}

func (g *gate) open() { close(g.opened) }

func (g *gate) Dial(ctx context.Context, address string) (stdnet.Conn, error) {
	if g.holds(address) {
		select {
		case <-g.opened:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return g.TCP.Dial(ctx, address)
}
