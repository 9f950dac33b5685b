package shardcontroller

import (
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file ties names to processes: a server that starts, comes back empty,
// or goes for good, and the losses that follow.

const (
	maxLosses    = 100 // the latest are kept
	maxLossSpans = 100 // listed for each
)

// register joins a server at its own request. A server that restarts without
// its data keeps its name but has a new ID, and so replaces the old process.
func (s *state) register(c *protocol.Register) *protocol.Refusal {
	sender, name := c.Sender, c.Sender.Group.Name
	if s.expelled[sender.Group.ID] {
		return protocol.Refuse(protocol.Expelled, "this %s was forced out, or another process has taken its place", name)
	}
	joins := !s.isMember(name)
	if joins {
		if refusal := s.policy.CheckJoin(ownerTable{s}); refusal != nil {
			return refusal
		}
	}
	known := s.servers[name]
	replaces := known != nil && known.ID != 0 && known.ID != sender.Group.ID
	switch {
	case replaces && known.durable:
		return protocol.Refuse(protocol.Invalid, "%s is known by another data directory; start it with that one, or give up its data with: leave %s --force", name, name)
	case replaces && known.registered > c.AsOf:
		// This may be a dead process's delayed Register, which must not displace the
		// process that came after it. A live sender asks again with this number.
		return &protocol.Refusal{Code: protocol.Busy, Reason: "another process had this address", Config: known.registered}
	case joins:
		if refusal := s.addMember(name); refusal != nil {
			return refusal
		}
	}
	if replaces {
		// The new process serves what the old one held, starting empty.
		for _, span := range s.abandon(known, known.lossReason(c.UnusedID, "it restarted without its keys")) {
			s.setHolding(span, holding{holder: name, epoch: s.number, granted: true})
		}
		s.expelled[known.ID] = true
		known.ID = 0
	}
	refusal := s.recognize(sender)
	if refusal == nil && joins {
		s.policy.Joined(ownerTable{s}, name)
	}
	return refusal
}

// lossReason returns reason, or "" if this is the server that is known to have had no keys.
func (v *server) lossReason(unusedID uint64, reason string) string {
	if v.ID == unusedID {
		return ""
	}
	return reason
}

// recognize records which process, or group of them, has a name.
func (s *state) recognize(sender protocol.Sender) *protocol.Refusal {
	known := s.servers[sender.Group.Name]
	if known == nil || known.ID != 0 && known.ID != sender.Group.ID {
		return notMember(sender.Group.Name)
	}
	if known.ID == 0 {
		known.registered = s.number
	}
	if !slices.Equal(known.Members, sender.Group.Members) {
		s.closeMovesOf(known.Name) // They name the old members.
	}
	known.Group, known.durable = sender.Group, sender.Durable
	s.touch(known.Name)
	return nil
}

// redirect finds a new owner for what a leaving server cannot hand over.
func (s *state) redirect(c *protocol.Redirect) *protocol.Refusal {
	if leaver := s.servers[c.Server]; leaver == nil || leaver.joined || !s.isMember(c.Successor) {
		return protocol.Refuse(protocol.Busy, "the membership has changed")
	}
	for _, span := range s.heldFor(c.Server, c.Down) {
		s.assign(span, c.Successor)
	}
	return nil
}

// heldFor returns what holder holds for the given owners. The empty name
// stands for no owner.
func (s *state) heldFor(holder string, owners []string) []keyspace.Span {
	var spans []keyspace.Span
	for _, held := range s.heldBy(holder) {
		for span, owner := range s.owners.Within(held) {
			if owner != holder && slices.Contains(owners, owner) {
				spans = append(spans, span)
			}
		}
	}
	if slices.Contains(owners, "") {
		for _, held := range s.heldBy(holder) {
			spans = append(spans, s.owners.Gaps(held)...)
		}
	}
	return spans
}

// quit frees the spans of a server that stopped before it could drain.
func (s *state) quit(group protocol.Group, keys uint64) *protocol.Refusal {
	quitter := s.find(group)
	if quitter == nil {
		return notMember(group.Name)
	}
	reason := ""
	if keys > 0 {
		reason = "it stopped before it could drain"
	}
	shards := s.disown(quitter, "")
	s.expel(quitter, reason)
	s.policy.Left(ownerTable{s}, group.Name, shards)
	return nil
}

// expel forgets a server that owns nothing, and makes sure that it never serves
// again. Its spans start empty at their owners.
func (s *state) expel(gone *server, reason string) {
	if len(s.abandon(gone, reason)) > 0 {
		s.expelled[gone.ID] = true
	}
	delete(s.servers, gone.Name)
}

// abandon gives up a server's data, and returns the spans that it held. An
// empty reason means that they had no keys.
func (s *state) abandon(gone *server, reason string) []keyspace.Span {
	s.closeMovesOf(gone.Name)
	spans := s.heldBy(gone.Name)
	for _, span := range spans {
		s.setHolding(span, holding{})
		for _, owner := range s.owners.Within(span) {
			s.touch(owner)
		}
	}
	if len(spans) > 0 && reason != "" {
		s.addLoss(gone.Name, spans, reason)
	}
	return spans
}

func (s *state) closeMovesOf(name string) {
	for _, move := range s.movesOf(name) {
		_ = s.abort(move.ID)
	}
}

// retire forgets a server that has left and holds nothing.
func (s *state) retire(name string) *protocol.Refusal {
	if known := s.servers[name]; known == nil || known.joined || len(s.heldBy(name)) > 0 {
		return protocol.Refuse(protocol.Busy, "%s has not drained", name)
	}
	delete(s.servers, name)
	return nil
}

// recordMissingData marks holdings as having begun empty, so that the same
// report made twice is one loss.
func (s *state) recordMissingData(name string, reported []protocol.Holding) *protocol.Refusal {
	var lost []keyspace.Span
	for _, r := range reported {
		before := len(lost)
		for span, h := range s.holdings.Within(r.Span) {
			if h == (holding{holder: name, epoch: r.Epoch}) {
				lost = append(lost, span)
			}
		}
		for _, span := range lost[before:] {
			s.setHolding(span, holding{holder: name, epoch: r.Epoch, granted: true})
		}
	}
	if len(lost) == 0 {
		return protocol.Refuse(protocol.Busy, "the loss is known")
	}
	s.addLoss(name, lost, "it has no data for them")
	s.touch(name)
	return nil
}

func (s *state) addLoss(name string, spans []keyspace.Span, reason string) {
	if len(spans) > maxLossSpans && s.placement == keyspace.ByRange {
		// The last one that is listed stretches over the rest. (Scattered spans are
		// reported only as their total share, which stretching would falsify.)
		end := spans[len(spans)-1].End
		spans = slices.Clone(spans[:maxLossSpans])
		spans[maxLossSpans-1].End = end
	}
	s.losses = append(s.losses, protocol.Loss{Server: name, Spans: spans, Reason: reason})
	s.losses = s.losses[max(0, len(s.losses)-maxLosses):]
}
