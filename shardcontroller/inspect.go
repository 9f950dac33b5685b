package shardcontroller

import "shardkv/internal/protocol"

func (c *Controller) vitals() *protocol.MemberStats {
	health, s := c.log.Health(), c.state
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &protocol.MemberStats{
		Health: health, Config: s.number, Servers: uint64(len(s.servers)),
		Shards: uint64(s.owners.Len()), OpenMoves: uint64(len(s.moves)), Losses: uint64(len(s.losses)),
	}
}
