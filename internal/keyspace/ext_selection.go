package keyspace

import (
	"sort"
	"strings"
)

// A Selection is the keys that start with Prefix and lie in Span. The zero
// Selection is every key.
type Selection struct {
	Prefix string // matched with its case
	Span   Span
}

// Contains reports whether key is selected.
func (s Selection) Contains(key string) bool {
	return strings.HasPrefix(key, s.Prefix) && s.Span.Contains(key)
}

// Window returns the narrowest span in which p places all of s. It is not Valid
// if no key can be selected.
func (p Placement) Window(s Selection) Span {
	if p == ByHash {
		return Span{}
	}
	prefix := Position(s.Prefix)
	return s.Span.Intersect(Span{prefix, past(prefix)})
}

// past returns the first position that follows every one that starts with prefix.
func past(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		switch c := prefix[i]; c {
		case 0xff:
		case 'a' - 1: // No position has a lower-case letter.
			return prefix[:i] + "{"
		default:
			return prefix[:i] + string([]byte{c + 1})
		}
	}
	return ""
}

// Later returns whichever key is stored after the other.
func Later(a, b string) string {
	if Less(a, b) {
		return b
	}
	return a
}

// Splits reports whether a bound at position would cut one of the spans in two.
func (m *Map[V]) Splits(position string) bool {
	e, ok := m.containing(position)
	return ok && e.span.Start != position
}

// AnyContains reports whether key is in one of the spans, which are in order.
func AnyContains(spans []Span, key string) bool {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].EndsAfter(key) })
	return i < len(spans) && spans[i].Contains(key)
}
