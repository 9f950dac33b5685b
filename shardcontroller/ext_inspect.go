package shardcontroller

import (
	"context"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// serveInspect makes each member, leader or not, give its own figures.
func (c *Controller) serveInspect(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if _, isInspect := request.(*protocol.Inspect); !isInspect {
			return next(ctx, request)
		}
		health := c.log.Health()
		return read(c.state, func(s *state) *protocol.MemberStats {
			return &protocol.MemberStats{
				Health: health, Config: s.number, Servers: uint64(len(s.servers)),
				Shards: uint64(s.owners.Len()), OpenMoves: uint64(len(s.moves)), Losses: uint64(len(s.losses)),
			}
		}), nil
	}
}
