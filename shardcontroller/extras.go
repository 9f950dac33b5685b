package shardcontroller

import (
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// extras are the state of hash placement and of balancing by load. Their rules
// wrap the static controller's, so that those need not know of them.
type extras struct {
	ring  keyspace.Ring // of the joined servers, under hash placement
	marks marks
}

func newExtras() extras { return extras{marks: marks{cuts: map[string]bool{}}} }

func (s *state) dispatchWithExtras(command protocol.Message) *protocol.Refusal {
	switch c := command.(type) {
	case *protocol.Rebalance:
		return s.rebalance(c)
	case *protocol.Consolidate:
		return s.consolidate(c)
	case *protocol.Pause:
		s.marks.paused = c.Paused
		return nil
	case *protocol.StartTerm:
		if len(s.eras) == 0 {
			s.placement, s.ring.VirtualNodes = c.Placement, int(c.VirtualNodes)
		}
	}
	dispatch := s.dispatch
	if s.hashed() {
		dispatch = s.dispatchOnRing
	}
	refusal := dispatch(command)
	if refusal == nil {
		s.marks.note(command, s.number)
	}
	return refusal
}
