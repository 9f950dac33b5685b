package server

import (
	"context"
	"math"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// applyConfig makes a newer config the one that this server acts on.
//
// Nothing else starts to serve a span, gives one up or unfreezes one. A reply
// can be lost or late, but a config says how every earlier move ended. So a
// server may skip any number of configs, and needs only the latest.
func (s *state) applyConfig(next *protocol.Assignment) {
	if next.Version.Number <= s.config.Version.Number {
		return
	}
	if next.Unchanged {
		s.config.Version = next.Version
		return
	}

	// Orphan what was staged for a move that has closed. If the move committed,
	// updateHoldings takes it back.
	for id, move := range s.incoming {
		stillOpen := slices.ContainsFunc(next.Moves, func(open protocol.OpenMove) bool { return open.ID == id })
		if stillOpen {
			continue
		}
		for span := range move.spans.All() {
			s.orphaned.Set(span, struct{}{})
		}
	}

	before := s.config.Holdings
	s.config = *next
	s.changedIn = next.Version.Number
	s.updateHoldings(before)
	s.updateIncoming()
	s.unfreezeClosedMoves()
}

// updateHoldings serves what the config says that this server holds. It looks
// only at the holdings that differ from those of the config before.
func (s *state) updateHoldings(before []protocol.Holding) {
	held := s.holdings.Clone()
	dropped, added := protocol.HoldingsNotIn(before, s.config.Holdings), protocol.HoldingsNotIn(s.config.Holdings, before)
	if held.Len() != len(before) {
		// Some holding is in pieces. Every member of a group must join them at the same
		// config, or the members would later collect their garbage in different steps.
		dropped, added = before, s.config.Holdings
	}
	for _, gone := range dropped {
		for span := range held.Within(gone.Span) {
			s.orphaned.Set(span, struct{}{})
		}
		s.holdings.Delete(gone.Span)
	}
	for _, h := range added {
		s.holdings.Set(h.Span, holding{epoch: h.Epoch})
		s.orphaned.Delete(h.Span)

		// A holding that a move brought has the move's ID as its epoch. The rows are
		// in the store already, so they are served from now on with no more work.
		if move := s.incoming[h.Epoch]; move != nil && move.complete {
			continue
		}

		missing := held.Gaps(h.Span)
		for span, old := range held.Within(h.Span) {
			if old.epoch < h.Epoch {
				// A lower epoch means that the data is left over from the last time this
				// server held the span. Others may have changed the keys since.
				missing = append(missing, span)
			} else if old.lost {
				s.holdings.Set(span, holding{epoch: h.Epoch, lost: !h.Granted})
			}
		}
		// These start empty. That is a loss, unless the controller granted them empty.
		for _, span := range missing {
			s.batch.DeleteRange(span, math.MaxInt)
			s.holdings.Set(span, holding{epoch: h.Epoch, lost: !h.Granted})
		}
	}
}

// updateIncoming gets ready for each new move to this server, and forgets the closed ones.
func (s *state) updateIncoming() {
	incoming := map[uint64]*incomingMove{}
	for _, move := range s.config.Moves {
		if move.To.ID != s.id {
			continue
		}
		incoming[move.ID] = s.incoming[move.ID]
		if incoming[move.ID] == nil {
			incoming[move.ID] = &incomingMove{spans: keyspace.SetOf(move.Spans)}
		}
	}
	s.incoming = incoming
}

// unfreezeClosedMoves ends the freeze of every move that has closed. If the move
// committed, its spans are no longer held. If it aborted, they are served again.
func (s *state) unfreezeClosedMoves() {
	var frozen keyspace.Map[uint64]
	for span, id := range s.frozen.All() {
		if _, open := s.outgoing(id); open {
			frozen.Set(span, id)
		}
	}
	s.frozen = frozen
}

// garbageBatch is how many rows are deleted while requests wait for the lock.
const garbageBatch = 512

// collectGarbage deletes the orphaned rows. It works in steps, so that a large
// move does not stall the spans that stay.
func (s *Server) collectGarbage(ctx context.Context) error {
	for s.machine.hasOrphans() && ctx.Err() == nil {
		if err := s.proposeUntilApplied(ctx, rpc.NeverFinal, &protocol.CollectGarbage{}); err != nil {
			return err
		}
	}
	if config := s.machine.config(); len(config.Moves)+len(config.Owed) == 0 {
		s.polls.Pull() // Someone may be waiting to hear that this server has caught up.
	}
	return nil
}

func (s *Server) proposeUntilApplied(ctx context.Context, isFinal func(error) bool, command protocol.Message) error {
	return rpc.Retry(ctx, isFinal, func() error {
		_, err := s.log.Propose(ctx, command)
		return err
	})
}

func (m *machine) hasOrphans() (has bool) {
	m.view(func(s *state) { has = s.orphaned.Len() > 0 })
	return has
}

// deleteSomeOrphans is one step of collectGarbage.
func (s *state) deleteSomeOrphans() {
	var emptied []keyspace.Span
	budget := garbageBatch
	for span := range s.orphaned.All() {
		budget -= s.batch.DeleteRange(span, budget)
		if budget == 0 {
			break
		}
		emptied = append(emptied, span)
	}
	for _, span := range emptied {
		s.orphaned.Delete(span)
	}
}
