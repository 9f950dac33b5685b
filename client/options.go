package client

import (
	"context"

	"shardkv/internal/ext/batch"
	"shardkv/internal/ext/diff"
	"shardkv/internal/ext/members"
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

// extras is the state that the files named ext_*.go add to a ShardKvClient.
type extras struct {
	background backgroundTasks
	controller *members.Controller
}

// startExtras starts the extensions' own work, which ends with ctx.
func (c *ShardKvClient) startExtras(ctx context.Context) {
	if len(c.controller.Members) > 0 {
		c.followController(ctx)
		c.askController = diff.Queries(c.routes.Load().config)(c.askController)
	}
}

func (e *extras) close() { e.background.close() }

// newPool adds the one extension that is not such a file.
func newPool(options []Option) *rpc.Pool {
	var s settings
	for _, option := range options {
		option(&s)
	}
	return rpc.NewPool(s.network, batch.Calls)
}
