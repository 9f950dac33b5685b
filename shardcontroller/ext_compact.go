package shardcontroller

import (
	"context"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file keeps the config from growing with the cluster's history. Every move
// cuts holdings, and every server that leaves a ring leaves its bounds behind.

// spareHoldings is how many more holdings than shards a server may keep.
const spareHoldings = 16

// compact runs with each round of tidying.
func compact(ctx context.Context, t term) {
	// If a command fails, the next round tries again.
	if read(t.state, func(*state) bool { return t.ringHasStaleBounds() }) {
		_, _ = t.propose(ctx, &protocol.Balance{})
	}
	if fragmented := read(t.state, (*state).findFragmented); len(fragmented.Servers) > 0 {
		_, _ = t.consolidate(ctx, fragmented)
	}
}

// ringHasStaleBounds reports whether a Balance would at least halve a ring's shards.
// It is false while a member is down, since a drain may have had to skip that one.
func (t term) ringHasStaleBounds() bool {
	s := t.state
	if s.placement != keyspace.ByHash {
		return false
	}
	members := s.memberNames()
	for _, name := range members {
		if !t.presence.up(s.servers[name].Group) {
			return false
		}
	}
	arcs := len(members)*int(s.virtualNodes) + 1
	return s.owners.Len() > 2*arcs
}

func (s *state) findFragmented() *protocol.Consolidate {
	c := &protocol.Consolidate{AsOf: s.number}
	for name := range s.servers {
		holdings := s.holdings.Count(name)
		if holdings > s.owners.Count(name)+spareHoldings && len(s.movesOf(name)) == 0 && holdings > len(s.heldBy(name))+spareHoldings {
			c.Servers = append(c.Servers, name)
		}
	}
	return c
}
