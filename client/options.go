package client

import "shardkv/net"

// An Option changes how a client connects.
type Option func(*settings)

type settings struct{ network net.Network }

// WithNetwork makes the client dial on network instead of TCP.
func WithNetwork(network net.Network) Option {
	return func(s *settings) { s.network = network }
}

func settle(options []Option) (s settings) {
	for _, option := range options {
		option(&s)
	}
	return s
}
