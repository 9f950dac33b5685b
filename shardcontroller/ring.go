package shardcontroller

import (
	"fmt"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// Under hash placement the ring decides the owners, in place of the operator.
// Its arcs are ordinary shards, so their data follows by the same handoff.

const defaultVirtualNodes = 256

func (s *state) hashed() bool { return s.placement == keyspace.ByHash }

// dispatchOnRing is dispatch, with the ring in place of the operator.
func (s *state) dispatchOnRing(command protocol.Message) *protocol.Refusal {
	switch c := command.(type) {
	case *protocol.Join:
		return s.joinRing(c.Server, c)
	case *protocol.Register:
		if !s.expelled[c.Sender.Group.ID] {
			return s.joinRing(c.Sender.Group.Name, c)
		}
	case *protocol.Leave:
		return s.leaveRing(c.Server, c)
	case *protocol.Quit:
		return s.leaveRing(c.Sender.Group.Name, c)
	case *protocol.Move:
		if s.isMember(c.Server) {
			return protocol.Refuse(protocol.Invalid, "under hash placement the ring decides who owns what; use join and leave")
		}
	case *protocol.Balance:
		if len(s.joinedNames()) > 0 {
			s.followRing(keyspace.Span{}) // This undoes any drain that had to skip a dead server.
			return nil
		}
	}
	return s.dispatch(command)
}

// joinRing gives a new server the arcs that end at its points, and touches no other.
func (s *state) joinRing(name string, command protocol.Message) *protocol.Refusal {
	if s.isMember(name) {
		return s.dispatch(command)
	}
	if (len(s.joinedNames())+1)*s.ring.VirtualNodes >= common.MaxShards {
		return protocol.Refuse(protocol.Invalid, "the ring is at its limit of %d virtual nodes; have a server leave first", common.MaxShards)
	}
	if refusal := s.dispatch(command); refusal != nil {
		return refusal
	}
	s.ring.Add(name)
	for arc, owner := range s.ring.Arcs(keyspace.Span{}) {
		if owner == name {
			s.assign(arc, name)
		}
	}
	return nil
}

// leaveRing spreads over the ring the arcs that the static controller gives to one heir.
func (s *state) leaveRing(name string, command protocol.Message) *protocol.Refusal {
	arcs := s.ownedBy(name)
	if refusal := s.dispatch(command); refusal != nil || s.isMember(name) {
		return refusal
	}
	s.ring.Remove(name)
	for _, arc := range arcs {
		s.followRing(arc)
	}
	return nil
}

// followRing gives each part of span to the server that the ring names, if any.
func (s *state) followRing(span keyspace.Span) {
	for arc, owner := range s.ring.Arcs(span) {
		s.assign(arc, owner)
	}
}

// founding returns the placement that options ask for, as the first era records it.
func founding(options Options) (era protocol.StartTerm, err error) {
	switch {
	case options.Placement == "hash" && options.VirtualNodes >= 0 && options.VirtualNodes < common.MaxShards:
		era.Placement, era.VirtualNodes = keyspace.ByHash, uint64(options.VirtualNodes)
		if era.VirtualNodes == 0 {
			era.VirtualNodes = defaultVirtualNodes
		}
	case options.Placement == "hash":
		err = fmt.Errorf("the number of virtual nodes must be from 1 to %d", common.MaxShards-1)
	case options.Placement != "" && options.Placement != "range":
		err = fmt.Errorf("%.40q is no placement; choose range or hash", options.Placement)
	case options.VirtualNodes != 0:
		err = fmt.Errorf("virtual nodes need hash placement")
	}
	return era, err
}

// checkPlacement refuses options that contradict an existing cluster.
func (s *state) checkPlacement(options Options) error {
	if len(s.eras) == 0 {
		return nil
	}
	if options.Placement != "" && options.Placement != s.placement.String() {
		return fmt.Errorf("this cluster was created with %s placement, which cannot change; drop --placement", s.placement)
	}
	if options.VirtualNodes != 0 && options.VirtualNodes != s.ring.VirtualNodes {
		return fmt.Errorf("this cluster was created with %d virtual nodes, which cannot change; drop --virtual-nodes", s.ring.VirtualNodes)
	}
	return nil
}
