package client

import (
	"shardkv/internal/ext/batch"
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

// newPool is the one place where the client's core names an extension. The others
// are the files named ext_*.go, which only add methods.
func newPool(options []Option) *rpc.Pool {
	var s settings
	for _, option := range options {
		option(&s)
	}
	return rpc.NewPool(s.network, batch.Calls)
}
