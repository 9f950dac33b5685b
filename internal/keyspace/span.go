// Package keyspace is the line on which keys lie: positions, spans of
// positions, and maps from spans to values.
package keyspace

import "strings"

// Position returns where a key lies: the key with its ASCII letters
// upper-cased. Ranges ignore case, and storage does not.
func Position(key string) string {
	var position strings.Builder
	position.Grow(len(key))
	for i := range len(key) {
		position.WriteByte(upper(key[i]))
	}
	return position.String()
}

// CopyPosition fills to with as much of key's position as fits.
func CopyPosition(to []byte, key string) {
	for i := range min(len(to), len(key)) {
		to[i] = upper(key[i])
	}
}

// Compare orders two keys by their positions, without building them.
func Compare(a, b string) int {
	for len(a) >= 8 && len(b) >= 8 && a[:8] == b[:8] {
		a, b = a[8:], b[8:] // Keys often share a long prefix.
	}
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			continue
		}
		if x, y := upper(a[i]), upper(b[i]); x != y {
			return int(x) - int(y)
		}
	}
	return len(a) - len(b)
}

func upper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - ('a' - 'A')
	}
	return c
}

// A Span is the positions from Start up to, but not including, End. An empty
// End is the end of the keyspace, so the zero Span is everything.
type Span struct{ Start, End string }

// Valid reports whether both bounds are positions, with something between them.
func (s Span) Valid() bool {
	return s.Start == Position(s.Start) && s.End == Position(s.End) && s.EndsAfter(s.Start)
}

// Contains reports whether the key's position is in the span.
func (s Span) Contains(key string) bool {
	return Compare(s.Start, key) <= 0 && s.EndsAfter(key)
}

// EndsAfter reports whether the key's position comes before the span's end.
func (s Span) EndsAfter(key string) bool {
	return s.End == "" || Compare(key, s.End) < 0
}

// Intersect returns what two overlapping spans share.
func (s Span) Intersect(other Span) Span {
	s.Start = max(s.Start, other.Start)
	if other.End != "" && s.EndsAfter(other.End) {
		s.End = other.End
	}
	return s
}

// Extend appends next to spans, which are in order, joining it to the last one
// if they touch.
func Extend(spans []Span, next Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].End == next.Start {
		spans[last].End = next.End
		return spans
	}
	return append(spans, next)
}

// Less is the order of a store: by position, and at one position by bytes.
func Less(a, b string) bool {
	if order := Compare(a, b); order != 0 {
		return order < 0
	}
	return a < b
}
