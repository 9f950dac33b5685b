package shardcontroller

import (
	"slices"
	"strings"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is the static controller: Query, Join, Leave and Move. They decide
// who owns what, and move no data.

// query returns the current configuration.
func (s *state) query() *protocol.Config {
	config := &protocol.Config{Version: s.version(), Placement: s.placement}
	indexes := map[string]uint64{}
	indexOf := func(name string) uint64 {
		if _, listed := indexes[name]; !listed {
			indexes[name] = uint64(len(config.Groups))
			config.Groups = append(config.Groups, s.servers[name].Group)
		}
		return indexes[name]
	}
	for _, name := range s.joinedNames() {
		config.Joined = indexOf(name) + 1
	}
	for span, owner := range s.owners.All() {
		config.Shards = append(config.Shards, protocol.GroupSpan{Span: span, Group: indexOf(owner)})
	}
	for span, h := range s.holdings.All() {
		config.Holdings = append(config.Holdings, protocol.GroupSpan{Span: span, Group: indexOf(h.holder)})
	}
	return config
}

// join adds a server, which owns nothing.
func (s *state) join(name string) *protocol.Refusal {
	switch {
	case s.isMember(name):
		return protocol.Refuse(protocol.Invalid, "%s is already a member; query shows what it owns", name)
	case s.servers[name] == nil && len(s.servers) >= common.MaxServers:
		return protocol.Refuse(protocol.Invalid, "the cluster is at its limit of %d servers; have one leave first", common.MaxServers)
	}
	if s.servers[name] == nil {
		s.servers[name] = &server{Group: protocol.Group{Name: name}}
	}
	s.servers[name].joined, s.servers[name].leftByItself = true, false
	s.touch(name)
	return nil
}

// leave removes a server from Query and gives its shards to an heir. It goes on
// holding their data until that has moved.
func (s *state) leave(c *protocol.Leave) *protocol.Refusal {
	leaver, byItself := s.servers[c.Server], c.ID != 0
	switch {
	case byItself && (leaver == nil || leaver.ID != c.ID):
		return nil // It is out already.
	case leaver == nil || !leaver.joined && !c.Force && !byItself:
		return notMember(c.Server)
	}
	leaver.leftByItself = byItself
	s.disown(leaver, c.Successor)
	if c.Force {
		s.expel(leaver, "it was forced out")
	} else if len(s.heldBy(c.Server)) == 0 {
		delete(s.servers, c.Server)
	}
	return nil
}

// disown gives a server's shards to heir, or else to the first remaining
// server. The last server's shards are left with no owner.
func (s *state) disown(leaver *server, successor string) {
	leaver.joined = false
	s.touch(leaver.Name)
	if remaining := s.joinedNames(); !slices.Contains(remaining, successor) {
		successor = ""
		if len(remaining) > 0 {
			successor = remaining[0]
		}
	}
	for _, span := range s.ownedBy(leaver.Name) {
		s.assign(span, successor)
	}
}

// move makes each span one shard of the named server: all of them, or none.
func (s *state) move(name string, spans []keyspace.Span) *protocol.Refusal {
	if !s.isMember(name) {
		return notMember(name)
	}
	if refusal := s.checkSpans(spans); refusal != nil {
		return refusal
	}
	for _, span := range spans {
		s.assign(span, name)
	}
	return nil
}

func (s *state) checkSpans(spans []keyspace.Span) *protocol.Refusal {
	if len(spans) == 0 {
		return protocol.Refuse(protocol.Invalid, "there is no range to move; give at least one, for example: A G")
	}
	sorted := slices.SortedFunc(slices.Values(spans), func(a, b keyspace.Span) int { return strings.Compare(a.Start, b.Start) })
	for i, span := range sorted {
		if i > 0 && sorted[i-1].EndsAfter(span.Start) {
			return protocol.Refuse(protocol.Invalid, "the ranges %.80s and %.80s overlap; give each key once", sorted[i-1], span)
		}
	}
	return s.checkLimits(spans)
}

// balance splits the keyspace evenly among the servers, in byte order.
func (s *state) balance() *protocol.Refusal {
	names := s.joinedNames()
	if len(names) == 0 {
		return protocol.Refuse(protocol.Invalid, "there are no servers to balance; start one, or join one")
	}
	for i, shard := range common.SplitInto(len(names)) {
		start, end := shard.Bounds()
		s.assign(keyspace.Span{Start: start, End: end}, names[i])
	}
	return nil
}

// assign is the one place where a span changes owner. An empty owner is nobody.
func (s *state) assign(span keyspace.Span, owner string) {
	if owner == "" {
		s.owners.Delete(span)
	} else {
		s.owners.Set(span, owner)
	}
	s.touch(owner)
	for _, h := range s.holdings.Within(span) {
		s.touch(h.holder)
	}
	// In this same configuration, so that no Commit can slip in after it.
	var misdirected []uint64
	for _, id := range s.moving.Within(span) {
		if s.moves[id].To.Name != owner {
			misdirected = append(misdirected, id)
		}
	}
	for _, id := range misdirected {
		s.closeMove(id)
	}
}

func notMember(name string) *protocol.Refusal {
	return protocol.Refuse(protocol.Invalid, "%.300q is not a member; query lists the members, and join adds one", name)
}
