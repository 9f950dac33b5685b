package client

import (
	"context"

	"shardkv/internal/rpc"
	"shardkv/net"
)

// An Option changes how a client connects.
type Option func(*settings)

type settings struct{ network net.Network }

// WithNetwork makes the client dial on network instead of TCP.
func WithNetwork(network net.Network) Option {
	return func(s *settings) { s.network = network }
}

// newPool is where extensions would be added to the client. The core has none.
func newPool(options []Option) *rpc.Pool {
	var s settings
	for _, option := range options {
		option(&s)
	}
	return rpc.NewPool(s.network)
}

// extras is where extensions would keep their state. The core has none.
type extras struct{}

func (*extras) close() {}

func (*ShardKvClient) startExtras(context.Context) {}
