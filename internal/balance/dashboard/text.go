package dashboard

import (
	"cmp"
	"unicode/utf8"

	"shardkv/internal/cli/console"
	"shardkv/internal/keyspace"
)

// Keys and names may be any bytes, and long. These functions make them short, legible text.

const (
	maxLabelBytes    = 64
	maxSentenceBytes = 600
	ringDigits       = 8 // of a hash
)

func label(text string) string    { return console.Escape(elide(text, maxLabelBytes)) }
func sentence(text string) string { return console.Escape(elide(text, maxSentenceBytes)) }

func spanLabel(placement keyspace.Placement, span keyspace.Span) string {
	if placement == keyspace.ByHash {
		return "arc " + cmp.Or(boundLabel(placement, span.Start), "0") + " to " + cmp.Or(boundLabel(placement, span.End), "the end")
	}
	return keyspace.Span{Start: elide(span.Start, maxLabelBytes), End: elide(span.End, maxLabelBytes)}.String()
}

func boundLabel(placement keyspace.Placement, bound string) string {
	if placement == keyspace.ByHash {
		bound = bound[:min(len(bound), ringDigits)]
	}
	return label(bound)
}

// elide drops the middle, because neighbouring bounds differ only at their ends.
func elide(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:runeStart(text, limit/2)] + "…" + text[runeStart(text, len(text)-limit/2):]
}

// runeStart steps back from i to the start of a character, if text is UTF-8 there.
func runeStart(text string, i int) int {
	for back := range utf8.UTFMax {
		if utf8.RuneStart(text[i-back]) {
			return i - back
		}
	}
	return i
}

// A list is as much of something as the page is sent.
type list[T any] struct {
	Items   []T `json:"items"`
	Omitted int `json:"omitted"`
}

func listOf[From, To any](all []From, limit int, convert func(From) To) list[To] {
	l := list[To]{Items: make([]To, min(len(all), limit))}
	for i := range l.Items {
		l.Items[i] = convert(all[i])
	}
	l.Omitted = len(all) - len(l.Items)
	return l
}
