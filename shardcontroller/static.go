package shardcontroller

import (
	"slices"
	"strings"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is the static controller: Query, Join, Leave and Move. They decide
// who owns what, and move no data.

// query returns the current config.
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
	for _, name := range s.memberNames() {
		indexOf(name)
		config.Joined++
	}
	for span, owner := range s.owners.All() {
		config.Shards = append(config.Shards, protocol.GroupSpan{Span: span, Group: indexOf(owner)})
	}
	for span, h := range s.holdings.All() {
		config.Holdings = append(config.Holdings, protocol.GroupSpan{Span: span, Group: indexOf(h.holder)})
	}
	return config
}

// join adds a server. Under ranges it owns nothing until a move gives it a shard.
func (s *state) join(name string) *protocol.Refusal {
	if s.isMember(name) {
		return protocol.Refuse(protocol.Invalid, "%s is already a member; query shows what it owns", name)
	}
	if refusal := s.policy.CheckJoin(ownerTable{s}); refusal != nil {
		return refusal
	}
	if refusal := s.addMember(name); refusal != nil {
		return refusal
	}
	s.policy.Joined(ownerTable{s}, name)
	return nil
}

func (s *state) addMember(name string) *protocol.Refusal {
	if s.servers[name] == nil {
		if len(s.servers) >= common.MaxServers {
			return protocol.Refuse(protocol.Invalid, "the cluster is at its limit of %d servers; have one leave first", common.MaxServers)
		}
		s.servers[name] = &server{Group: protocol.Group{Name: name}}
	}
	s.servers[name].joined = true
	s.servers[name].leftByItself = false
	s.touch(name)
	return nil
}

// leave removes a server from Query, and gives its shards to a successor. The
// server goes on holding their data until that has moved.
func (s *state) leave(c *protocol.Leave) *protocol.Refusal {
	leaver, byItself := s.servers[c.Server], c.ID != 0
	switch {
	case byItself && (leaver == nil || leaver.ID != c.ID):
		return nil // It is out already.
	case leaver == nil || !leaver.joined && !c.Force && !byItself:
		return notMember(c.Server)
	}
	leaver.leftByItself = byItself
	shards := s.disown(leaver, c.Successor)
	if c.Force {
		s.expel(leaver, leaver.lossReason(c.UnusedID, "it was forced out"))
	} else if len(s.heldBy(c.Server)) == 0 {
		delete(s.servers, c.Server)
	}
	s.policy.Left(ownerTable{s}, c.Server, shards)
	return nil
}

// disown gives a server's shards to successor, or else to the first remaining
// server, and returns them. The last server's shards are left with no owner.
func (s *state) disown(leaver *server, successor string) []keyspace.Span {
	leaver.joined = false
	s.touch(leaver.Name)
	if remaining := s.memberNames(); !slices.Contains(remaining, successor) {
		successor = ""
		if len(remaining) > 0 {
			successor = remaining[0]
		}
	}
	shards := s.ownedBy(leaver.Name)
	for _, span := range shards {
		s.assign(span, successor)
	}
	return shards
}

// move makes each span one shard of the named server: all of them, or none.
func (s *state) move(name string, spans []keyspace.Span) *protocol.Refusal {
	if !s.isMember(name) {
		return notMember(name)
	}
	if refusal := s.policy.CheckMove(); refusal != nil {
		return refusal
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

// maxBoundBytes keeps a config with very long bounds inside one message.
const maxBoundBytes = 16 << 20

func (s *state) checkLimits(spans []keyspace.Span) *protocol.Refusal {
	trial := s.owners.Clone()
	for _, span := range spans {
		if _, err := common.ShardBetween(span.Start, span.End); err != nil {
			return protocol.Refuse(protocol.Invalid, "%v", err)
		}
		trial.Set(span, "")
	}
	if trial.Len() > common.MaxShards || trial.BoundBytes() > maxBoundBytes {
		return protocol.Refuse(protocol.Invalid, "that is past the limit of %d shards, or of %d MiB of bounds; move wider ranges", common.MaxShards, maxBoundBytes>>20)
	}
	return nil
}

// balance divides the whole keyspace among the members.
func (s *state) balance() *protocol.Refusal {
	if len(s.memberNames()) == 0 {
		return protocol.Refuse(protocol.Invalid, "there are no servers to balance; start one, or join one")
	}
	s.policy.Balance(ownerTable{s})
	return nil
}

// ranges is the default ext.Policy: the operator decides who owns what.
type ranges struct{}

func (ranges) CheckJoin(ext.Owners) *protocol.Refusal   { return nil }
func (ranges) CheckMove() *protocol.Refusal             { return nil }
func (ranges) Joined(ext.Owners, string)                {}
func (ranges) Left(ext.Owners, string, []keyspace.Span) {}

// Balance splits the keyspace evenly among the members, in byte order.
func (ranges) Balance(owners ext.Owners) {
	names := owners.Members()
	for i, shard := range common.SplitInto(len(names)) {
		start, end := shard.Bounds()
		owners.Assign(keyspace.Span{Start: start, End: end}, names[i])
	}
}

// assign is the one place where a span changes owner. An empty owner is nobody.
func (s *state) assign(span keyspace.Span, owner string) {
	s.setOwner(span, owner)
	s.touch(owner)
	for _, h := range s.holdings.Within(span) {
		s.touch(h.holder)
	}
	// A move of the span to anyone else is aborted in this same config. If that
	// waited, its Commit could come first, and give the data to the wrong server.
	var misdirected []uint64
	for _, id := range s.moving.Within(span) {
		if s.moves[id].To.Name != owner {
			misdirected = append(misdirected, id)
		}
	}
	for _, id := range misdirected {
		_ = s.abort(id) // A move of several spans may be listed twice.
	}
}

func notMember(name string) *protocol.Refusal {
	return protocol.Refuse(protocol.Invalid, "%.300q is not a member; query lists the members, and join adds one", name)
}
