package trace

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/anishathalye/porcupine"
)

// This file is the promise that callers are given: each key behaves as if its
// calls happened one at a time, each at some instant between its start and its end.
// That is called linearizability, and Porcupine searches for such an order.

type verb string

const (
	get      verb = "get"
	put      verb = "put"
	appendTo verb = "append"
	remove   verb = "delete"
	// A swap is a put on condition that the key is as its caller last read it. The
	// product compares tags, and the model values, so the values must be unique.
	swap verb = "swap"
)

// A call concerns one key. A MultiGet or MultiPut is one call for each of its keys.
type call struct {
	caller     int
	host       string
	verb       verb
	key, value string
	expected   cell // by a swap
	start, end time.Duration

	unknown bool // a write that may be applied at any later time, or never
	refused bool // a swap whose condition failed
	saw     cell // what a get or a delete returned
	excused bool // see reduce.go
}

// A cell is the state of one key.
type cell struct {
	present bool
	value   string
}

func (c cell) String() string {
	if !c.present {
		return `"not found"`
	}
	return shorten(c.value)
}

// step returns the key's state after c, and whether c's answer is right for that instant.
func (c call) step(before cell) (after cell, legal bool) {
	sawIt := c.unknown || c.saw == before
	switch c.verb {
	case get:
		return before, sawIt
	case remove:
		return cell{}, sawIt
	case appendTo:
		return cell{true, before.value + c.value}, true
	case swap:
		if before != c.expected {
			return before, c.unknown || c.refused
		}
	}
	return cell{true, c.value}, !c.refused
}

// returnsValue reports whether the caller was told what the key held.
func (c call) returnsValue() bool { return !c.unknown && (c.verb == get || c.verb == remove) }

func (c call) request() string {
	switch c.verb {
	case get, remove:
		return fmt.Sprintf("%s %s", c.verb, c.key)
	case appendTo:
		return fmt.Sprintf("append %s+=%s", c.key, shorten(c.value))
	case swap:
		return fmt.Sprintf("put %s=%s if it is %v", c.key, shorten(c.value), c.expected)
	}
	return fmt.Sprintf("put %s=%s", c.key, shorten(c.value))
}

func (c call) String() string {
	switch {
	case c.unknown:
		return c.request() + " got no answer"
	case c.refused:
		return c.request() + " was refused"
	case c.returnsValue():
		return fmt.Sprintf("%s returned %v", c.request(), c.saw)
	}
	return c.request() + " was acknowledged"
}

// shorten keeps the end of a long value, which is where appends go.
func shorten(value string) string {
	const longest = 48
	if letters := []rune(value[max(0, len(value)-5*longest):]); len(letters) > longest {
		value = "…" + string(letters[len(letters)-longest:])
	}
	if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return strconv.Quote(value) // A lock's row, for one, is not text.
	}
	return value
}

var model = porcupine.Model{
	Init: func() any { return cell{} },
	Step: func(state, input, _ any) (bool, any) {
		after, legal := input.(call).step(state.(cell))
		return legal, after
	},
	DescribeOperation: func(input, _ any) string { return input.(call).String() },
	DescribeState:     func(state any) string { return state.(cell).String() },
}

func operations(calls []call) []porcupine.Operation {
	all := make([]porcupine.Operation, len(calls))
	for i, c := range calls {
		all[i] = porcupine.Operation{ClientId: c.caller, Input: c, Call: int64(c.start), Return: int64(c.end)}
		if c.unknown {
			// If it was not applied, it fits at the very end, where nobody looks.
			all[i].Return = math.MaxInt64
		}
	}
	return all
}
