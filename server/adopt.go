package server

import (
	"math"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// sweepBatch is how many keys are deleted while requests wait.
const sweepBatch = 512

// adopt makes a newer configuration the one that this server acts on. Nothing
// else installs a span, gives one up or thaws one: a reply can be lost or late,
// but a configuration says how every earlier move ended.
func (s *state) adopt(next *protocol.Assignment) {
	if next.Version.Number <= s.part.Version.Number {
		return
	}
	if next.Unchanged {
		s.part.Version = next.Version
		return
	}
	// Whatever the new configuration does not claim below will be swept.
	for span := range s.holdings.All() {
		s.unwanted.Set(span, struct{}{})
	}
	for id, staged := range s.incoming {
		if !slices.ContainsFunc(next.Moves, func(open protocol.OpenMove) bool { return open.ID == id }) {
			for span := range staged.spans.All() {
				s.unwanted.Set(span, struct{}{})
			}
		}
	}
	s.part, s.changed = *next, next.Version.Number
	s.adoptHoldings()
	s.adoptIncoming()
	s.adoptOutgoing()
}

func (s *state) adoptHoldings() {
	var holdings keyspace.Map[holding]
	for _, h := range s.part.Holdings {
		holdings.Set(h.Span, holding{epoch: h.Epoch})
		s.unwanted.Delete(h.Span)
		if staged := s.incoming[h.Epoch]; staged != nil && staged.complete {
			continue // The move committed. Its keys are in the store, so this installs them.
		}
		missing := s.holdings.Gaps(h.Span)
		for span, old := range s.holdings.Within(h.Span) {
			if old.epoch < h.Epoch {
				missing = append(missing, span) // What is here is from an earlier stay.
			} else if old.lost {
				holdings.Set(span, holding{epoch: h.Epoch, lost: !h.Granted})
			}
		}
		for _, span := range missing {
			s.store.deleteSome(span, math.MaxInt)
			holdings.Set(span, holding{epoch: h.Epoch, lost: !h.Granted})
		}
	}
	s.holdings = holdings
}

func (s *state) adoptIncoming() {
	incoming := map[uint64]*staging{}
	for _, move := range s.part.Moves {
		if move.To.ID != s.id {
			continue
		}
		staged := s.incoming[move.ID]
		if staged == nil {
			staged = &staging{spans: spanSet(move.Spans)}
		}
		incoming[move.ID] = staged
	}
	s.incoming = incoming
}

// adoptOutgoing ends the freeze of every move that has closed. Where the move
// committed the span is no longer held; where it aborted, this is the thaw.
func (s *state) adoptOutgoing() {
	var frozen keyspace.Map[uint64]
	for span, id := range s.frozen.All() {
		if _, open := s.outgoing(id); open {
			frozen.Set(span, id)
		}
	}
	s.frozen = frozen
}

// sweep deletes some unwanted keys. Doing it in steps keeps a large move from
// stalling the spans that stay.
func (s *state) sweep() {
	var cleared []keyspace.Span
	budget := sweepBatch
	for span := range s.unwanted.All() {
		if budget -= s.store.deleteSome(span, budget); budget == 0 {
			break
		}
		cleared = append(cleared, span)
	}
	for _, span := range cleared {
		s.unwanted.Delete(span)
	}
}

func (s *state) sweeping() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unwanted.Len() > 0
}

func spanSet(spans []keyspace.Span) (set keyspace.Map[struct{}]) {
	for _, span := range spans {
		set.Set(span, struct{}{})
	}
	return set
}
