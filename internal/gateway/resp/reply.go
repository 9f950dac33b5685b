package resp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
)

// A version is the protocol that a connection has chosen with HELLO.
type version int64

const (
	resp2 version = 2
	resp3 version = 3
)

// A kind is the first byte of a reply in RESP3.
type kind byte

const (
	statusKind  kind = '+'
	errorKind   kind = '-'
	integerKind kind = ':'
	bulkKind    kind = '$'
	nullKind    kind = '_'
	arrayKind   kind = '*'
	mapKind     kind = '%'
)

// A reply is a value of the protocol, in neither version's encoding yet.
type reply struct {
	kind    kind
	outcome metrics.Outcome
	text    string
	number  int64
	items   []reply // a map's keys and values alternate
}

func status(text string) reply     { return reply{kind: statusKind, text: text} }
func okay() reply                  { return status("OK") }
func integer(n int64) reply        { return reply{kind: integerKind, number: n} }
func bulk(text string) reply       { return reply{kind: bulkKind, text: text} }
func null() reply                  { return reply{kind: nullKind} }
func array(items ...reply) reply   { return reply{kind: arrayKind, items: items} }
func mapping(items ...reply) reply { return reply{kind: mapKind, items: items} }

// failure is a plain error, on which no client repeats a command by itself.
func failure(format string, args ...any) reply { return coded("ERR", fmt.Sprintf(format, args...)) }

// coded keeps text to one line, so that no user's bytes can pass for a reply.
func coded(code, text string) reply {
	return reply{kind: errorKind, outcome: metrics.Invalid, text: code + " " + strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)}
}

// counted says how the metrics are to count r.
func (r reply) counted(outcome metrics.Outcome) reply {
	r.outcome = outcome
	return r
}

// explain uses Redis's words where it has them, since programs match on them.
func explain(err error) reply {
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return failure("outcome unknown: %v", err).counted(metrics.Unknown)
	case errors.Is(err, client.ErrUnavailable):
		return failure("not applied: %v", err).counted(metrics.Unavailable)
	case errors.Is(err, client.ErrNoOwner), errors.Is(err, errNoMemory):
		return failure("%v", err).counted(metrics.Unavailable)
	case errors.Is(err, client.ErrNotInteger):
		return failure("value is not an integer or out of range")
	case errors.Is(err, client.ErrOverflow):
		return failure("increment or decrement would overflow")
	}
	return failure("%v", err)
}

// appendTo encodes r. RESP2 has no null and no map, so it gets a bulk string of
// length -1 and an array.
func (r reply) appendTo(b []byte, v version) []byte {
	const framing = 16
	b = slices.Grow(b, len(r.text)+framing)
	switch {
	case r.kind == nullKind && v == resp2:
		return appendHeader(b, bulkKind, -1)
	case r.kind == integerKind:
		return appendHeader(b, integerKind, r.number)
	case r.kind == bulkKind:
		return appendLine(appendHeader(b, bulkKind, int64(len(r.text))), r.text)
	case r.kind == mapKind && v == resp3:
		b = appendHeader(b, mapKind, int64(len(r.items)/2))
	case r.kind == mapKind || r.kind == arrayKind:
		b = appendHeader(b, arrayKind, int64(len(r.items)))
	default:
		return appendLine(append(b, byte(r.kind)), r.text)
	}
	for _, item := range r.items {
		b = item.appendTo(b, v)
	}
	return b
}

func appendHeader(b []byte, k kind, n int64) []byte {
	return appendLine(strconv.AppendInt(append(b, byte(k)), n, 10), "")
}

func appendLine(b []byte, text string) []byte { return append(append(b, text...), "\r\n"...) }
