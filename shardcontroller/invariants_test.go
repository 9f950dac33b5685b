package shardcontroller

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// checkInvariants returns what is wrong with a config. before is the
// view of the one that it followed.
func checkInvariants(s *state, before view) error {
	config := s.query()
	return errors.Join(
		checkDisjoint("owners", config.Shards), checkDisjoint("holders", config.Holdings),
		checkNames(s), checkMoves(s), checkIndexes(s), checkTouched(s, before),
	)
}

func checkDisjoint(what string, assignments []protocol.GroupSpan) error {
	for i, a := range assignments {
		if !a.Span.Valid() || i > 0 && assignments[i-1].Span.EndsAfter(a.Span.Start) {
			return fmt.Errorf("%s is empty, or has two %s", a.Span, what)
		}
	}
	return nil
}

func checkNames(s *state) error {
	for span, owner := range s.owners.All() {
		if known := s.servers[owner]; known == nil || !known.joined {
			return fmt.Errorf("%s owns %s, and has not joined", owner, span)
		}
	}
	for span, h := range s.holdings.All() {
		if known := s.servers[h.holder]; known == nil || known.ID == 0 {
			return fmt.Errorf("%s holds %s, and is no known process", h.holder, span)
		}
	}
	return nil
}

func checkMoves(s *state) error {
	spans := 0
	for id, move := range s.moves {
		if move.From.Name == move.To.Name || s.find(move.From) == nil || s.find(move.To) == nil {
			return fmt.Errorf("move %d is not between two current processes", id)
		}
		for _, span := range move.Spans {
			spans++
			switch {
			case !throughout(&s.moving, span, func(moving uint64) bool { return moving == id }):
				return fmt.Errorf("%s of move %d is not marked as moving", span, id)
			case !throughout(&s.owners.Map, span, func(owner string) bool { return owner == move.To.Name }):
				return fmt.Errorf("the receiver of move %d does not own all of %s", id, span)
			case !throughout(&s.holdings.Map, span, func(h holding) bool { return h.holder == move.From.Name }):
				return fmt.Errorf("the sender of move %d does not hold all of %s", id, span)
			}
		}
	}
	if spans != s.moving.Len() {
		return fmt.Errorf("%d spans are marked as moving, and the open moves have %d", s.moving.Len(), spans)
	}
	return nil
}

func throughout[V any](m *keyspace.Map[V], span keyspace.Span, holds func(V) bool) bool {
	for _, value := range m.Within(span) {
		if !holds(value) {
			return false
		}
	}
	return len(m.Gaps(span)) == 0
}

// checkTouched makes sure that no poll is told "unchanged" when there is news.
func checkTouched(s *state, before view) error {
	for name := range s.servers {
		if !s.assignment(name, before.config.Version.Number).Unchanged {
			continue
		}
		if now := wholeAssignment(s, name); !reflect.DeepEqual(now, before.parts[name]) {
			return fmt.Errorf("the part of %s went from %+v to %+v, untouched", name, before.parts[name], now)
		}
		waiting := before.unheld[name]
		for _, span := range unheldOf(s, name) {
			if len(waiting.Gaps(span)) > 0 {
				return fmt.Errorf("%s is due a grant of %s, untouched", name, span)
			}
		}
	}
	return nil
}

// A view is a copy of all that can be seen of a config.
type view struct {
	config   *protocol.Config
	servers  map[string]server
	parts    map[string]protocol.Assignment
	unheld   map[string]keyspace.Map[bool]
	losses   string
	expelled int
}

func viewOf(s *state) view {
	v := view{s.query(), map[string]server{}, map[string]protocol.Assignment{}, map[string]keyspace.Map[bool]{}, "", len(s.expelled)}
	if len(s.losses) > 0 {
		v.losses = fmt.Sprint(len(s.losses), s.losses[len(s.losses)-1].Reason)
	}
	for name, known := range s.servers {
		var unheld keyspace.Map[bool]
		for _, span := range unheldOf(s, name) {
			unheld.Set(span, true)
		}
		v.servers[name], v.parts[name], v.unheld[name] = *known, wholeAssignment(s, name), unheld
	}
	return v
}

// same leaves out what follows from the rest.
func (v view) same(other view) bool {
	v.unheld, other.unheld = nil, nil
	return reflect.DeepEqual(v, other)
}

func wholeAssignment(s *state, name string) protocol.Assignment {
	part := *s.assignment(name, 0)
	part.Version = protocol.Version{}
	return part
}

// unheldOf returns what a server owns and nobody holds, without using the index.
func unheldOf(s *state, name string) (spans []keyspace.Span) {
	for shard, owner := range s.owners.All() {
		for _, gap := range s.holdings.Gaps(shard) {
			if owner == name {
				spans = keyspace.Extend(spans, gap)
			}
		}
	}
	return spans
}

func checkIndexes(s *state) error {
	for name := range s.servers {
		var unheld []keyspace.Span
		for span := range s.unheld.Of(name) {
			unheld = keyspace.Extend(unheld, span)
		}
		misplaced := byOwner{}
		for held, h := range s.holdings.All() {
			if h.holder != name {
				continue
			}
			for span, owner := range s.owners.Within(held) {
				misplaced[owner] = keyspace.Extend(misplaced[owner], span)
			}
			for _, gap := range s.owners.Gaps(held) {
				misplaced[""] = keyspace.Extend(misplaced[""], gap)
			}
		}
		delete(misplaced, name)
		if !slices.Equal(unheld, unheldOf(s, name)) || !maps.EqualFunc(misplaced, s.misplacedAt(name), slices.Equal) {
			return fmt.Errorf("the indexes are wrong about %s", name)
		}
	}
	return nil
}
