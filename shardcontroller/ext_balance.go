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

// marks are the extension's state. They tell an operator's work from a balancer's.
type marks struct {
	pins        keyspace.Map[uint64] // spans that an operator moved, and in which config
	splitPoints map[string]bool      // bounds between shards that a Rebalance made
	paused      bool
}

func newMarks() *marks { return &marks{splitPoints: map[string]bool{}} }

func (m *marks) apply(s *state, command protocol.Message, next func() *protocol.Refusal) *protocol.Refusal {
	switch c := command.(type) {
	case *protocol.Rebalance:
		return m.rebalance(s, c)
	case *protocol.Consolidate:
		return s.consolidate(c)
	case *protocol.Pause:
		m.paused = c.Paused
		return nil
	}
	if refusal := next(); refusal != nil {
		return refusal
	}
	switch c := command.(type) {
	case *protocol.Move:
		for _, span := range c.Spans {
			m.pins.Set(span, s.number)
			delete(m.splitPoints, span.Start)
			delete(m.splitPoints, span.End)
		}
	case *protocol.Balance:
		m.pins = keyspace.Map[uint64]{}
		clear(m.splitPoints)
	}
	return nil
}

func (*marks) describe(command protocol.Message) string {
	pause, isPause := command.(*protocol.Pause)
	switch {
	case !isPause:
		return ""
	case pause.Paused:
		return "the balancer is paused"
	}
	return "the balancer runs again"
}

func (m *marks) save() protocol.Message { return m.record() }

func (m *marks) record() *protocol.Marks {
	saved := &protocol.Marks{Cuts: slices.Sorted(maps.Keys(m.splitPoints)), Paused: m.paused}
	for span, number := range m.pins.All() {
		saved.Pins = append(saved.Pins, protocol.Pin{Span: span, Number: number})
	}
	return saved
}

func (m *marks) restore(record protocol.Message) bool {
	saved, ours := record.(*protocol.Marks)
	if !ours {
		return false
	}
	m.paused = saved.Paused
	for _, pin := range saved.Pins {
		m.pins.Set(pin.Span, pin.Number)
	}
	for _, bound := range saved.Cuts {
		m.splitPoints[bound] = true
	}
	return true
}

func (m *marks) handle(ctx context.Context, t term, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.QuerySurvey:
		return t.readEverything(ctx, func(*state) protocol.Message { return m.survey(t) })
	case *protocol.QueryPlan:
		return nil, protocol.Refuse(protocol.Invalid, "this controller has no balancer; the shardcontroller program has one")
	case *protocol.Consolidate:
		return t.consolidate(ctx, r)
	case *protocol.Rebalance, *protocol.Pause:
		return t.propose(ctx, request)
	}
	return nil, nil
}

func (m *marks) survey(t term) *protocol.Survey {
	s := t.state
	survey := &protocol.Survey{Config: *t.currentConfig(), Status: *t.status(), Marks: *m.record()}
	survey.Loads = make([]protocol.Load, len(survey.Status.Servers))
	for i, line := range survey.Status.Servers {
		if poll, up := t.presence.last(s.servers[line.Name].Group); up {
			survey.Loads[i] = poll.Load
		}
	}
	return survey
}

// rebalance is many Moves in one, none of which pins anything.
func (m *marks) rebalance(s *state, c *protocol.Rebalance) *protocol.Refusal {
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
		m.pins.Delete(span)
	}
	for _, shard := range c.Shards {
		for _, bound := range []string{shard.Span.Start, shard.Span.End} {
			if s.owners.Splits(bound) {
				m.splitPoints[bound] = true
			}
		}
		s.assign(shard.Span, shard.Owner)
	}
	maps.DeleteFunc(m.splitPoints, func(bound string, _ bool) bool { return s.owners.Splits(bound) })
	return nil
}

var errOvertaken = protocol.Refuse(protocol.Busy, "the configuration has changed")
