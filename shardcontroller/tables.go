package shardcontroller

import (
	"iter"

	"shardkv/internal/keyspace"
)

// This file has the only functions that change owners and holdings. They keep
// indexes beside the two, so that the work for one server or one move does not
// grow with the size of the cluster.

// A route is the way that a misplaced span has to go. Its owner may be "", for nobody.
type route struct{ holder, owner string }

// setOwner makes span one shard. An empty owner is nobody.
func (s *state) setOwner(span keyspace.Span, owner string) {
	if owner == "" {
		s.owners.Delete(span)
	} else {
		s.owners.Set(span, owner)
	}
	s.updateIndexes(span)
}

// setHolding makes span one holding. An empty holder is nobody.
func (s *state) setHolding(span keyspace.Span, h holding) {
	if h.holder == "" {
		s.holdings.Delete(span)
	} else {
		s.holdings.Set(span, h)
	}
	s.updateIndexes(span)
}

// updateIndexes compares the owners of window with its holders. Where the indexes'
// spans are cut depends on the order of past changes, so no rule may depend on that.
func (s *state) updateIndexes(window keyspace.Span) {
	s.misplaced.Delete(window)
	for held, h := range s.holdings.Within(window) {
		for span, owner := range s.owners.Within(held) {
			if owner != h.holder {
				s.misplaced.Set(span, route{h.holder, owner})
			}
		}
		for _, unowned := range s.owners.Gaps(held) {
			s.misplaced.Set(unowned, route{holder: h.holder})
		}
	}
	s.unheld.Delete(window)
	for _, gap := range s.holdings.Gaps(window) {
		for span, owner := range s.owners.Within(gap) {
			s.unheld.Set(span, owner)
		}
	}
}

// A spanTable is a keyspace.Map in which each span belongs to a server. It also
// keeps every server's spans apart.
type spanTable[V any] struct {
	keyspace.Map[V]
	serverOf func(V) string
	byServer map[string]*keyspace.Map[V]
}

func newSpanTable[V any](serverOf func(V) string) spanTable[V] {
	return spanTable[V]{serverOf: serverOf, byServer: map[string]*keyspace.Map[V]{}}
}

// Set is keyspace.Map.Set.
func (t *spanTable[V]) Set(span keyspace.Span, value V) {
	t.Delete(span)
	t.Map.Set(span, value)
	name := t.serverOf(value)
	if t.byServer[name] == nil {
		t.byServer[name] = &keyspace.Map[V]{}
	}
	t.byServer[name].Set(span, value)
}

// Delete is keyspace.Map.Delete.
func (t *spanTable[V]) Delete(span keyspace.Span) {
	for part, value := range t.Within(span) {
		name := t.serverOf(value)
		t.byServer[name].Delete(part)
		if t.byServer[name].Len() == 0 {
			delete(t.byServer, name)
		}
	}
	t.Map.Delete(span)
}

// Of yields one server's spans, in order.
func (t *spanTable[V]) Of(name string) iter.Seq2[keyspace.Span, V] { return t.spansOf(name).All() }

// Count returns how many spans a server has.
func (t *spanTable[V]) Count(name string) int { return t.spansOf(name).Len() }

func (t *spanTable[V]) spansOf(name string) *keyspace.Map[V] {
	if spans := t.byServer[name]; spans != nil {
		return spans
	}
	return &keyspace.Map[V]{}
}
