package shardcontroller

import (
	"context"
	"strings"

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

// consolidate leaves out any server that has not applied its latest assignment. It
// might not be serving one of the holdings yet, and would take it for lost.
func (t term) consolidate(ctx context.Context, c *protocol.Consolidate) (protocol.Message, error) {
	t.state.mu.RLock()
	ready := &protocol.Consolidate{AsOf: t.state.number}
	for _, name := range c.Servers {
		if known := t.state.servers[name]; known != nil {
			if poll, _ := t.presence.last(known.Group); poll.Sender.Version.Number >= known.changed {
				ready.Servers = append(ready.Servers, name)
			}
		}
	}
	t.state.mu.RUnlock()
	if ready.AsOf != c.AsOf || len(ready.Servers) == 0 {
		return nil, errOvertaken
	}
	reply, err := t.propose(ctx, ready)
	if err == nil {
		t.logger.Debug("joined the neighbouring holdings of "+strings.Join(ready.Servers, ", "), "event", "consolidated")
	}
	return reply, err
}

// consolidate makes each run of a server's holdings one, with the oldest of
// their epochs, so that the server keeps the data of them all. Otherwise every
// split point would stay in the config for good.
func (s *state) consolidate(c *protocol.Consolidate) *protocol.Refusal {
	if c.AsOf != s.number-1 {
		return errOvertaken
	}
	outcome := protocol.Refuse(protocol.Busy, "there is nothing to join")
	for _, name := range c.Servers {
		if len(s.movesOf(name)) > 0 {
			continue
		}
		for _, run := range s.heldBy(name) {
			joined, parts := holding{holder: name, epoch: s.number}, 0
			for _, h := range s.holdings.Within(run) {
				joined.epoch, parts = min(joined.epoch, h.epoch), parts+1
			}
			if parts > 1 {
				s.setHolding(run, joined)
				s.touch(name)
				outcome = nil
			}
		}
	}
	return outcome
}
