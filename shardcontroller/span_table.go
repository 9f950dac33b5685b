package shardcontroller

import (
	"iter"

	"shardkv/internal/keyspace"
)

// A spanTable is a keyspace.Map in which each span belongs to a server. It also
// keeps every server's spans apart, so that the work for one server does not grow
// with the size of the cluster.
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
