package ring

import (
	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A policy lets the ring decide a controller's owners, in place of the operator.
// The ring's arcs are ordinary shards, so their data follows by the usual handoff.
type policy struct{ ring Ring }

// NewPolicy returns hash placement for a cluster that has the given members.
func NewPolicy(virtualNodes int, members []string) ext.Policy {
	p := &policy{Ring{VirtualNodes: virtualNodes}}
	p.ring.Add(members...)
	return p
}

func (p *policy) CheckJoin(owners ext.Owners) *protocol.Refusal {
	if (len(owners.Members())+1)*p.ring.VirtualNodes >= common.MaxShards {
		return protocol.Refuse(protocol.Invalid, "the ring is at its limit of %d virtual nodes; have a server leave first", common.MaxShards)
	}
	return nil
}

func (*policy) CheckMove() *protocol.Refusal {
	return protocol.Refuse(protocol.Invalid, "under hash placement the ring decides who owns what; use join and leave")
}

// Joined gives a new server the arcs that end at its points, and touches no other.
func (p *policy) Joined(owners ext.Owners, name string) {
	p.ring.Add(name)
	for arc, owner := range p.ring.Arcs(keyspace.Span{}) {
		if owner == name {
			owners.Assign(arc, name)
		}
	}
}

// Left spreads the server's arcs over the rest of the ring.
func (p *policy) Left(owners ext.Owners, name string, shards []keyspace.Span) {
	p.ring.Remove(name)
	for _, shard := range shards {
		p.assign(owners, shard)
	}
}

// Balance undoes any drain that had to skip a dead server.
func (p *policy) Balance(owners ext.Owners) { p.assign(owners, keyspace.Span{}) }

// assign gives each part of span to the server that the ring names, if there is one.
func (p *policy) assign(owners ext.Owners, span keyspace.Span) {
	for arc, owner := range p.ring.Arcs(span) {
		owners.Assign(arc, owner)
	}
}
