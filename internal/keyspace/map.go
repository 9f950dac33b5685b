package keyspace

import (
	"iter"

	"github.com/google/btree"
)

// A Map gives values to spans that never overlap. Neighbours are never merged.
// The zero Map is empty. It must not change while it is being iterated.
type Map[V any] struct {
	entries    *btree.BTreeG[entry[V]] // by the span's start
	boundBytes int
}

type entry[V any] struct {
	span  Span
	value V
}

// Len returns the number of spans.
func (m *Map[V]) Len() int {
	if m.entries == nil {
		return 0
	}
	return m.entries.Len()
}

// BoundBytes returns the total length of the spans' bounds.
func (m *Map[V]) BoundBytes() int { return m.boundBytes }

// Clone returns an independent copy in constant time. It counts as a change to m.
func (m *Map[V]) Clone() Map[V] {
	if m.entries == nil {
		return Map[V]{}
	}
	return Map[V]{m.entries.Clone(), m.boundBytes}
}

// At returns the value of the span that contains key.
func (m *Map[V]) At(key string) (V, bool) {
	e, ok := m.containing(key)
	return e.value, ok
}

func (m *Map[V]) containing(key string) (found entry[V], ok bool) {
	if m.entries == nil {
		return found, false
	}
	m.entries.DescendLessOrEqual(entry[V]{span: Span{Start: key}}, func(e entry[V]) bool {
		if e.span.EndsAfter(key) {
			found, ok = e, true
		}
		return false
	})
	return found, ok
}

// All yields every span and its value, in order.
func (m *Map[V]) All() iter.Seq2[Span, V] { return m.Within(Span{}) }

// Within yields, in order, the spans that overlap window, cut to fit it.
func (m *Map[V]) Within(window Span) iter.Seq2[Span, V] {
	return func(yield func(Span, V) bool) {
		for e := range m.overlapping(window) {
			if !yield(e.span.Intersect(window), e.value) {
				return
			}
		}
	}
}

// Gaps returns, in order, the parts of window that have no value.
func (m *Map[V]) Gaps(window Span) []Span {
	var gaps []Span
	rest := window
	for span := range m.Within(window) {
		if span.Start != rest.Start {
			gaps = append(gaps, Span{rest.Start, span.Start})
		}
		if span.End == window.End {
			return gaps
		}
		rest.Start = span.End
	}
	return append(gaps, rest)
}

func (m *Map[V]) overlapping(window Span) iter.Seq[entry[V]] {
	return func(yield func(entry[V]) bool) {
		if m.entries == nil {
			return
		}
		first, ok := m.containing(window.Start)
		if !ok {
			first.span = window
		}
		m.entries.AscendGreaterOrEqual(first, func(e entry[V]) bool {
			return window.EndsAfter(e.span.Start) && yield(e)
		})
	}
}

// Set cuts span out of whatever overlaps it, and adds it as one span.
func (m *Map[V]) Set(span Span, value V) {
	if m.entries == nil {
		m.entries = btree.NewG(16, func(a, b entry[V]) bool { return Compare(a.span.Start, b.span.Start) < 0 })
	}
	m.Delete(span)
	m.insert(span, value)
}

// Delete cuts span out of whatever overlaps it.
func (m *Map[V]) Delete(span Span) {
	var cut []entry[V]
	for e := range m.overlapping(span) {
		cut = append(cut, e)
	}
	for _, e := range cut {
		m.entries.Delete(e)
		m.boundBytes -= len(e.span.Start) + len(e.span.End)
		if e.span.Start < span.Start {
			m.insert(Span{e.span.Start, span.Start}, e.value)
		}
		if span.End != "" && e.span.EndsAfter(span.End) {
			m.insert(Span{span.End, e.span.End}, e.value)
		}
	}
}

func (m *Map[V]) insert(span Span, value V) {
	m.entries.ReplaceOrInsert(entry[V]{span, value})
	m.boundBytes += len(span.Start) + len(span.End)
}

// A Set is spans with no values.
type Set = Map[struct{}]

// SetOf returns the Set of the given spans.
func SetOf(spans []Span) (set Set) {
	for _, span := range spans {
		set.Set(span, struct{}{})
	}
	return set
}

// Has reports whether one of the spans contains key.
func (m *Map[V]) Has(key string) bool {
	_, found := m.containing(key)
	return found
}

// Overlaps reports whether any of the spans overlaps window.
func (m *Map[V]) Overlaps(window Span) bool {
	for range m.overlapping(window) {
		return true
	}
	return false
}

// Spans returns every span, in order.
func (m *Map[V]) Spans() (spans []Span) {
	for span := range m.All() {
		spans = append(spans, span)
	}
	return spans
}
