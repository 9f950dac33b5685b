package shardcontroller

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"shardkv/internal/protocol"
)

// Snapshot implements replica.Machine. It is a ControllerState, and then a record
// for each extension.
func (s *state) Snapshot() (iter.Seq2[protocol.Message, error], func()) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	saved := &protocol.ControllerState{
		Number: s.number, LeaderTerms: slices.Clone(s.terms), Losses: slices.Clone(s.losses),
		Placement: s.placement, VirtualNodes: s.virtualNodes,
		Expelled: slices.Sorted(maps.Keys(s.expelled)),
	}
	for _, name := range slices.Sorted(maps.Keys(s.servers)) {
		v := s.servers[name]
		saved.Servers = append(saved.Servers, protocol.ServerEntry{
			Group: v.Group, Durable: v.durable, Joined: v.joined, LeftByItself: v.leftByItself, Registered: v.registered, Changed: v.changed,
		})
	}
	for span, owner := range s.owners.All() {
		saved.Shards = append(saved.Shards, protocol.Shard{Span: span, Owner: owner})
	}
	for span, h := range s.holdings.All() {
		saved.Holdings = append(saved.Holdings, protocol.HeldBy{Holding: protocol.Holding{Span: span, Epoch: h.epoch, Granted: h.granted}, Holder: h.holder})
	}
	for _, id := range slices.Sorted(maps.Keys(s.moves)) {
		saved.Moves = append(saved.Moves, s.moves[id])
	}
	for _, caller := range s.dedup.callers {
		saved.DedupRecords = append(saved.DedupRecords, s.dedup.byCaller[caller])
	}
	records := []protocol.Message{saved}
	for _, extension := range s.extensions {
		records = append(records, extension.save())
	}
	return func(yield func(protocol.Message, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}, func() {}
}

// Restore implements replica.Machine. It builds the new state aside, so a damaged
// snapshot changes nothing.
func (s *state) Restore(records iter.Seq2[protocol.Message, error]) error {
	restored, found := newState(s.wiring), false
	for record, err := range records {
		if err != nil {
			return err
		}
		if saved, ok := record.(*protocol.ControllerState); ok {
			restored.load(saved)
			found = true
		} else if !slices.ContainsFunc(restored.extensions, func(e extension) bool { return e.restore(record) }) {
			return fmt.Errorf("%T is no part of a controller", record)
		}
	}
	if !found {
		return errors.New("it has no configuration")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents = restored.contents
	return nil
}

// load fills an empty state.
func (s *state) load(saved *protocol.ControllerState) {
	s.number, s.terms, s.losses = saved.Number, saved.LeaderTerms, saved.Losses
	for _, move := range saved.Moves {
		s.addMove(move) // This comes before the servers, which it would mark as changed.
	}
	for _, e := range saved.Servers {
		s.servers[e.Group.Name] = &server{
			Group: e.Group, durable: e.Durable, joined: e.Joined, leftByItself: e.LeftByItself, registered: e.Registered, changed: e.Changed,
		}
	}
	for _, shard := range saved.Shards {
		s.setOwner(shard.Span, shard.Owner)
	}
	for _, h := range saved.Holdings {
		s.setHolding(h.Holding.Span, holding{h.Holder, h.Holding.Epoch, h.Holding.Granted})
	}
	for _, id := range saved.Expelled {
		s.expelled[id] = true
	}
	for _, record := range saved.DedupRecords {
		s.dedup.keep(record)
	}
	s.placement, s.virtualNodes = saved.Placement, saved.VirtualNodes
	s.choosePolicy()
}
