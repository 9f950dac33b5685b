package server

import (
	"maps"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is what a move does to the sender's state, and receive.go to the receiver's.
//
//	phase      at the sender                      at the receiver
//	copying    served; changed keys are noted     staged, not served
//	frozen     not served                         staged, not served
//	committed  not held; swept                    installed and served
//	aborted    served again                       dropped; swept
//
// A server enters the last two only by adopting a configuration.

// changes are the keys of a move that were written since they were last sent.
type changes struct {
	spans   keyspace.Map[struct{}]
	keys    map[string]struct{}
	callers map[uint64]struct{}
}

func (s *state) noteChange(key string, caller uint64) {
	for _, c := range s.copies {
		if _, moving := c.spans.At(key); moving {
			c.keys[key], c.callers[caller] = struct{}{}, struct{}{}
		}
	}
}

// A delta is what the receiver lacks, as of one instant.
type delta struct {
	store    store
	keys     map[string]struct{} // nil means every key of the move
	receipts receipts
}

// outgoing returns a move from this server that its configuration shows open.
func (s *state) outgoing(id uint64) (protocol.OpenMove, bool) {
	for _, move := range s.part.Moves {
		if move.ID == id && move.From.ID == s.id {
			return move, true
		}
	}
	return protocol.OpenMove{}, false
}

func (s *state) openMove(id uint64) (protocol.OpenMove, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.outgoing(id)
}

// startCopy returns the whole of a move, and from that same instant notes what
// changes. Every caller's receipt goes along, because its number alone keeps a
// late copy of an older write from being applied again.
func (s *state) startCopy(id uint64) (delta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	move, open := s.outgoing(id)
	if !open {
		return delta{}, errMoveClosed
	}
	s.copies[id] = &changes{spanSet(move.Spans), map[string]struct{}{}, map[uint64]struct{}{}}
	return delta{store: s.store.clone(), receipts: maps.Clone(s.receipts)}, nil
}

// takeChanges returns what has changed since the last delta.
func (s *state) takeChanges(id uint64) (delta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	noted := s.copies[id]
	if _, open := s.outgoing(id); !open || noted == nil {
		return delta{}, errMoveClosed
	}
	d := delta{store: s.store.clone(), keys: noted.keys, receipts: receipts{}}
	for caller := range noted.callers {
		if last, known := s.receipts[caller]; known {
			d.receipts[caller] = last
		}
	}
	noted.keys, noted.callers = map[string]struct{}{}, map[uint64]struct{}{}
	return d, nil
}

func (s *state) stopCopy(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.copies, id)
}

func (s *state) freeze(id uint64) error {
	move, open := s.outgoing(id)
	if !open {
		return errMoveClosed
	}
	for _, span := range move.Spans {
		s.frozen.Set(span, id)
	}
	return nil
}

var errMoveClosed = protocol.Refuse(protocol.Invalid, "the controller closed the move")
