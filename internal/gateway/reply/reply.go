// Package reply has the values with which Redis answers, and their encodings in
// RESP2 and RESP3.
package reply

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Version is the protocol that a connection has chosen with HELLO.
type Version int64

// The versions of the protocol.
const (
	RESP2 Version = 2
	RESP3 Version = 3
)

// A Kind is the type of a Value. Most are its first byte in RESP3.
type Kind byte

// The kinds of Value. Only scripts make the last five.
const (
	StatusKind    Kind = '+'
	ErrorKind     Kind = '-'
	IntegerKind   Kind = ':'
	BulkKind      Kind = '$'
	NullKind      Kind = '_'
	NullArrayKind Kind = 'N' // the answer to an EXEC that WATCH has stopped
	ArrayKind     Kind = '*'
	MapKind       Kind = '%'
	SetKind       Kind = '~'
	BooleanKind   Kind = '#' // Number is 0 or 1.
	DoubleKind    Kind = ',' // Text has the digits.
	BigNumberKind Kind = '(' // Text has the digits.
	VerbatimKind  Kind = '=' // Text is a format of three bytes, a colon, and the text.
)

// A Value is a reply, in neither version's encoding yet.
type Value struct {
	Kind   Kind
	Text   string
	Number int64
	Items  []Value // A map's keys and values alternate.
}

// Status returns a line of text, which must have no line ending in it.
func Status(text string) Value { return Value{Kind: StatusKind, Text: text} }

// OK returns the status "OK".
func OK() Value { return Status("OK") }

// Integer returns a number.
func Integer(n int64) Value { return Value{Kind: IntegerKind, Number: n} }

// OneIf returns the number 1 for true, and 0 for false.
func OneIf(condition bool) Value {
	if condition {
		return Integer(1)
	}
	return Integer(0)
}

// Bulk returns a string of any bytes.
func Bulk(text string) Value { return Value{Kind: BulkKind, Text: text} }

// Null returns the value of a missing key.
func Null() Value { return Value{Kind: NullKind} }

// Array returns a list.
func Array(items ...Value) Value { return Value{Kind: ArrayKind, Items: items} }

// Map returns a map of keys and values that alternate.
func Map(items ...Value) Value { return Value{Kind: MapKind, Items: items} }

// Failure returns a plain error, on which no client repeats a command by itself.
func Failure(format string, args ...any) Value { return Error("ERR " + fmt.Sprintf(format, args...)) }

// Error returns an error whose first word is its code. It keeps text to one line,
// so that no user's bytes can pass for a reply.
func Error(text string) Value {
	return Value{Kind: ErrorKind, Text: strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)}
}

// IsError reports whether v is an error.
func (v Value) IsError() bool { return v.Kind == ErrorKind }

// AppendTo encodes v.
func (v Value) AppendTo(b []byte, version Version) []byte {
	const framing = 16
	b = slices.Grow(b, len(v.Text)+framing)
	if version == RESP2 {
		v = v.inRESP2()
	}
	switch v.Kind {
	case NullKind, NullArrayKind:
		return appendLine(b, nullText(v.Kind, version))
	case IntegerKind:
		return appendHeader(b, v.Kind, v.Number)
	case BooleanKind:
		return appendLine(append(b, byte(v.Kind), "ft"[v.Number]), "")
	case BulkKind, VerbatimKind:
		return appendLine(appendHeader(b, v.Kind, int64(len(v.Text))), v.Text)
	case MapKind:
		b = appendHeader(b, v.Kind, int64(len(v.Items)/2))
	case ArrayKind, SetKind:
		b = appendHeader(b, v.Kind, int64(len(v.Items)))
	default:
		return appendLine(append(b, byte(v.Kind)), v.Text)
	}
	for _, item := range v.Items {
		b = item.AppendTo(b, version)
	}
	return b
}

// inRESP2 returns the nearest value that the older protocol has.
func (v Value) inRESP2() Value {
	switch v.Kind {
	case MapKind, SetKind:
		v.Kind = ArrayKind
	case BooleanKind:
		v.Kind = IntegerKind
	case DoubleKind, BigNumberKind:
		v.Kind = BulkKind
	case VerbatimKind:
		return Bulk(v.Text[len("txt:"):])
	}
	return v
}

func nullText(kind Kind, version Version) string {
	switch {
	case version == RESP3:
		return "_"
	case kind == NullArrayKind:
		return "*-1"
	}
	return "$-1"
}

func appendHeader(b []byte, kind Kind, n int64) []byte {
	return appendLine(strconv.AppendInt(append(b, byte(kind)), n, 10), "")
}

func appendLine(b []byte, text string) []byte { return append(append(b, text...), "\r\n"...) }
