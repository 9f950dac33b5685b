package shardcontroller

import (
	"context"
	"maps"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is all that the controller knows of balancing by load. A balancer
// stands outside: it reads a survey, and gives the commands below.

// marks tell an operator's work from a balancer's.
type marks struct {
	pins   keyspace.Map[uint64] // spans that an operator moved, and in which configuration
	cuts   map[string]bool      // bounds between shards that a Rebalance made
	paused bool
}

// note takes in a command that made the configuration with the given number.
func (m *marks) note(command protocol.Message, number uint64) {
	switch c := command.(type) {
	case *protocol.Move:
		for _, span := range c.Spans {
			m.pins.Set(span, number)
			delete(m.cuts, span.Start)
			delete(m.cuts, span.End)
		}
	case *protocol.Balance:
		*m = marks{cuts: map[string]bool{}, paused: m.paused}
	}
}

func (m *marks) saved() *protocol.Marks {
	saved := &protocol.Marks{Cuts: slices.Sorted(maps.Keys(m.cuts)), Paused: m.paused}
	for span, number := range m.pins.All() {
		saved.Pins = append(saved.Pins, protocol.Pin{Span: span, Number: number})
	}
	return saved
}

func restoreMarks(saved *protocol.Marks) marks {
	m := marks{cuts: map[string]bool{}, paused: saved.Paused}
	for _, pin := range saved.Pins {
		m.pins.Set(pin.Span, pin.Number)
	}
	for _, cut := range saved.Cuts {
		m.cuts[cut] = true
	}
	return m
}

func (t term) handleBalancing(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.QuerySurvey:
		return t.survey(), nil
	case *protocol.QueryPlan:
		return nil, protocol.Refuse(protocol.Invalid, "this controller has no balancer; the shardcontroller program has one")
	case *protocol.Consolidate:
		return t.consolidate(ctx, r)
	}
	return t.propose(ctx, request)
}

func (t term) survey() *protocol.Survey {
	s := t.state
	s.mu.RLock()
	defer s.mu.RUnlock()
	survey := &protocol.Survey{Config: *t.currentConfig(), Status: *t.status(), Marks: *s.marks.saved()}
	survey.Loads = make([]protocol.Load, len(survey.Status.Servers))
	for i, line := range survey.Status.Servers {
		if poll, up := t.presence.last(s.servers[line.Name].Group); up {
			survey.Loads[i] = poll.Load
		}
	}
	return survey
}

// rebalance is many Moves in one, none of which pins anything.
func (s *state) rebalance(c *protocol.Rebalance) *protocol.Refusal {
	if c.AsOf != s.number-1 {
		return errOvertaken
	}
	spans := make([]keyspace.Span, len(c.Shards))
	for i, shard := range c.Shards {
		if !s.isMember(shard.Owner) {
			return notMember(shard.Owner)
		}
		spans[i] = shard.Span
	}
	if refusal := s.checkLimits(spans); refusal != nil {
		return refusal
	}
	for _, span := range slices.Concat(c.Unpin, spans) {
		s.marks.pins.Delete(span)
	}
	for _, shard := range c.Shards {
		for _, bound := range []string{shard.Span.Start, shard.Span.End} {
			if s.owners.Splits(bound) {
				s.marks.cuts[bound] = true
			}
		}
		s.assign(shard.Span, shard.Owner)
	}
	maps.DeleteFunc(s.marks.cuts, func(cut string, _ bool) bool { return s.owners.Splits(cut) })
	return nil
}

var errOvertaken = protocol.Refuse(protocol.Busy, "the configuration has changed")

// consolidate leaves out any server that has not adopted its latest part. It
// might not have installed one of the holdings, and would take it for lost.
func (t term) consolidate(ctx context.Context, c *protocol.Consolidate) (protocol.Message, error) {
	t.state.mu.RLock()
	ready := &protocol.Consolidate{AsOf: t.state.number}
	for _, name := range c.Servers {
		if known := t.state.servers[name]; known != nil {
			if poll, _ := t.presence.last(known.Group); poll.Sender.Version.Number >= known.changed {
				ready.Servers = append(ready.Servers, name)
			}
		}
	}
	t.state.mu.RUnlock()
	if ready.AsOf != c.AsOf || len(ready.Servers) == 0 {
		return nil, errOvertaken
	}
	return t.propose(ctx, ready)
}

// consolidate makes each run of a server's holdings one, with the oldest of
// their epochs, so that the server keeps the data of them all. Otherwise every
// cut would stay in the configuration for good.
func (s *state) consolidate(c *protocol.Consolidate) *protocol.Refusal {
	if c.AsOf != s.number-1 {
		return errOvertaken
	}
	outcome := protocol.Refuse(protocol.Busy, "there is nothing to join")
	for _, name := range c.Servers {
		if len(s.movesOf(name)) > 0 {
			continue
		}
		for _, run := range s.heldBy(name) {
			joined, parts := holding{holder: name, epoch: s.number}, 0
			for _, h := range s.holdings.Within(run) {
				joined.epoch, parts = min(joined.epoch, h.epoch), parts+1
			}
			if parts > 1 {
				s.holdings.Set(run, joined)
				s.touch(name)
				outcome = nil
			}
		}
	}
	return outcome
}
