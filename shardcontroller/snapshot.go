package shardcontroller

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"shardkv/internal/protocol"
)

// Snapshot returns the whole state as two records.
func (s *state) Snapshot() iter.Seq[protocol.Message] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	saved := &protocol.ControllerState{
		Number: s.number, LeaderTerms: slices.Clone(s.eras), Losses: slices.Clone(s.losses),
		Placement: s.placement, VirtualNodes: uint64(s.ring.VirtualNodes),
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
	for _, caller := range s.receipts.callers {
		saved.DedupRecords = append(saved.DedupRecords, s.receipts.byCaller[caller])
	}
	return slices.Values([]protocol.Message{saved, s.marks.saved()})
}

// Restore replaces the state with a snapshot's.
func (s *state) Restore(records iter.Seq2[protocol.Message, error]) error {
	var saved *protocol.ControllerState
	savedMarks := &protocol.Marks{}
	for record, err := range records {
		switch r := record.(type) {
		case *protocol.ControllerState:
			saved = r
		case *protocol.Marks:
			savedMarks = r
		case nil:
			return err
		default:
			return fmt.Errorf("%T is no part of a controller", record)
		}
	}
	if saved == nil {
		return errors.New("it has no configuration")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.configuration = newConfiguration()
	s.number, s.eras, s.losses, s.marks = saved.Number, saved.LeaderTerms, saved.Losses, restoreMarks(savedMarks)
	for _, move := range saved.Moves {
		s.addMove(move) // before the servers, which it would mark as changed
	}
	for _, e := range saved.Servers {
		s.servers[e.Group.Name] = &server{e.Group, e.Durable, e.Joined, e.LeftByItself, e.Registered, e.Changed}
	}
	s.placement, s.ring.VirtualNodes = saved.Placement, int(saved.VirtualNodes)
	s.ring.Add(s.joinedNames()...)
	for _, shard := range saved.Shards {
		s.owners.Set(shard.Span, shard.Owner)
	}
	for _, h := range saved.Holdings {
		s.holdings.Set(h.Holding.Span, holding{h.Holder, h.Holding.Epoch, h.Holding.Granted})
	}
	for _, id := range saved.Expelled {
		s.expelled[id] = true
	}
	for _, r := range saved.DedupRecords {
		s.receipts.keep(r)
	}
	return nil
}
