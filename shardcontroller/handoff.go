package shardcontroller

import (
	"maps"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is the controller's side of the handoff: how a span gets a holder,
// and how that changes. The controller is the single commit point. Commit and
// Abort race here, and the first one wins.

// grant makes a server the holder of the spans that it owns and nobody holds.
// It happens only when that server polls, so a mistyped address traps no range.
func (s *state) grant(group protocol.Group) *protocol.Refusal {
	var unheld []keyspace.Span
	for span := range s.unheld.Of(group.Name) {
		unheld = keyspace.Extend(unheld, span)
	}
	if s.find(group) == nil || len(unheld) == 0 {
		return protocol.Refuse(protocol.Busy, "there is nothing to grant")
	}
	for _, span := range unheld {
		s.setHolding(span, holding{holder: group.Name, epoch: s.number, granted: true})
	}
	s.touch(group.Name)
	return nil
}

// owedBy returns the other owners of what a server holds, in byte order.
func (s *state) owedBy(holder string) []string {
	owed := map[string]bool{}
	for _, r := range s.misplaced.Of(holder) {
		owed[r.owner] = true
	}
	delete(owed, "")
	return slices.Sorted(maps.Keys(owed))
}

// begin opens a move of everything that from holds and to owns.
func (s *state) begin(from protocol.Group, to string) *protocol.Refusal {
	sender, receiver := s.find(from), s.servers[to]
	if sender == nil || receiver == nil || receiver.ID == 0 {
		return protocol.Refuse(protocol.Busy, "%s has not contacted the controller", to)
	}
	move := protocol.OpenMove{ID: s.number, From: sender.Group, To: receiver.Group}
	for span, r := range s.misplaced.Of(from.Name) {
		if r.owner == to {
			move.Spans = keyspace.Extend(move.Spans, span)
		}
	}
	if len(move.Spans) == 0 {
		return protocol.Refuse(protocol.Busy, "nothing is left to move to %s", to)
	}
	for _, open := range s.moves {
		if open.From.Name == from.Name && open.To.Name == to {
			return protocol.Refuse(protocol.Busy, "move %d to %s is still open", open.ID, to)
		}
	}
	s.addMove(move)
	return nil
}

// commit makes the receiver the holder. The holding's epoch is the move's ID. That
// tells the receiver to serve what it staged for this move, and for no other.
func (s *state) commit(from protocol.Group, id uint64) *protocol.Refusal {
	move, open := s.moves[id]
	if !open || move.From.ID != from.ID {
		return moveClosed(id)
	}
	for _, span := range move.Spans {
		s.setHolding(span, holding{holder: move.To.Name, epoch: id})
	}
	s.closeMove(id)
	return nil
}

// abort leaves the holder as it was.
func (s *state) abort(id uint64) *protocol.Refusal {
	move, open := s.moves[id]
	if !open {
		return moveClosed(id)
	}
	if receiver := s.servers[move.To.Name]; receiver != nil {
		receiver.abortedIn = s.number
	}
	s.closeMove(id)
	return nil
}

func (s *state) addMove(move protocol.OpenMove) {
	s.moves[move.ID] = move
	for _, span := range move.Spans {
		s.moving.Set(span, move.ID)
	}
	s.touch(move.From.Name)
	s.touch(move.To.Name)
}

func (s *state) closeMove(id uint64) {
	move := s.moves[id]
	delete(s.moves, id)
	for _, span := range move.Spans {
		s.moving.Delete(span)
	}
	s.moveClosed.Notify()
	s.touch(move.From.Name)
	s.touch(move.To.Name)
}

func moveClosed(id uint64) *protocol.Refusal {
	return protocol.Refuse(protocol.Invalid, "move %d is closed already", id)
}

// movesOf returns the open moves from and to a server, oldest first.
func (s *state) movesOf(name string) []protocol.OpenMove {
	var moves []protocol.OpenMove
	for _, id := range slices.Sorted(maps.Keys(s.moves)) {
		if move := s.moves[id]; move.From.Name == name || move.To.Name == name {
			moves = append(moves, move)
		}
	}
	return moves
}

// assignment returns what the named server needs of the config, given that it has
// the one numbered have. Only a change that concerns it costs more than a lookup.
func (s *state) assignment(name string, have uint64) *protocol.Assignment {
	reply := &protocol.Assignment{Version: s.version(), Placement: s.placement}
	server := s.servers[name]
	if server == nil {
		return reply
	}
	if server.changed <= have {
		reply.Unchanged = true
		return reply
	}
	reply.Joined, reply.Moves = server.joined, s.movesOf(name)
	reply.Holdings = slices.Grow(reply.Holdings, s.holdings.Count(name))
	for span, h := range s.holdings.Of(name) {
		reply.Holdings = append(reply.Holdings, protocol.Holding{Span: span, Epoch: h.epoch, Granted: h.granted})
	}
	reply.Owed = s.owedBy(name)
	return reply
}
