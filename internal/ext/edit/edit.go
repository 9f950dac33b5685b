// Package edit has Redis's commands on one key, such as SETRANGE and EXPIRE, as
// functions of that key's value.
//
// They run in two places. In a transaction or a script, the router runs them on its
// own copy of the value. A command that comes alone is sent to the key's holder, so
// that it takes one round trip and never meets a conflict.
//
// The holder logs the command, and each member of its group runs it. So what a command
// does is part of the stored format, and may depend only on its Call and the Value.
package edit

import (
	"time"

	"shardkv/internal/gateway/reply"
	"shardkv/internal/protocol"
)

// A Value is the state of one key.
type Value struct {
	Exists   bool
	Text     string
	Deadline int64 // in nanoseconds since 1970, or 0 for none

	Changed bool // A command has written the key, if only with what it had.
	// IsFromNow says that the deadline was given as a lifetime, and not as a date.
	IsFromNow bool
}

// Set replaces the text, and keeps the deadline.
func (v *Value) Set(text string) { v.Exists, v.Text, v.Changed = true, text, true }

// Replace replaces the text, and removes the deadline.
func (v *Value) Replace(text string) { *v = Value{Exists: true, Text: text, Changed: true} }

// Delete removes the key, and reports whether it existed.
func (v *Value) Delete() bool {
	existed := v.Exists
	*v = Value{Changed: v.Changed || existed}
	return existed
}

// Reply returns what GET would.
func (v *Value) Reply() reply.Value {
	if v.Exists {
		return reply.Bulk(v.Text)
	}
	return reply.Null()
}

// A call is one run of a command.
type call struct {
	protocol.Edit
	now int64 // like Value.Deadline
}

func (c call) nowMilli() int64 { return c.now / int64(time.Millisecond) }

// An operation is what a command does.
type operation struct {
	run       func(v *Value, c call) reply.Value
	leastArgs int
	valueAt   int // the index of the word that is the value to write, if there is one
	effect    effect
}

type effect uint8

const (
	reads effect = iota
	neverGrows
	mayGrow
)

var operations = map[string]operation{
	"get":      {get, 0, 0, reads},
	"strlen":   {strlen, 0, 0, reads},
	"type":     {typeOf, 0, 0, reads},
	"getrange": {getRange, 2, 0, reads},
	"substr":   {getRange, 2, 0, reads},
	"getdel":   {getDel, 0, 0, neverGrows},
	"getex":    {getEx, 0, 0, neverGrows},

	"set":      {set, 0, 2, mayGrow},
	"setnx":    {setNX, 0, 2, mayGrow},
	"getset":   {getSet, 0, 2, mayGrow},
	"setex":    {setFor("ex"), 1, 3, mayGrow},
	"psetex":   {setFor("px"), 1, 3, mayGrow},
	"append":   {appendText, 0, 2, mayGrow},
	"setrange": {setRange, 1, 3, mayGrow},

	"incr":        {increment, 0, 0, mayGrow},
	"decr":        {increment, 0, 0, mayGrow},
	"incrby":      {increment, 1, 0, mayGrow},
	"decrby":      {increment, 1, 0, mayGrow},
	"incrbyfloat": {incrementFloat, 0, 2, mayGrow},

	"getbit":      {getBit, 1, 0, reads},
	"bitcount":    {bitCount, 0, 0, reads},
	"bitpos":      {bitPos, 1, 0, reads},
	"bitfield_ro": {bitField, 0, 0, reads},
	"setbit":      {setBit, 2, 0, mayGrow},
	"bitfield":    {bitField, 0, 0, mayGrow},

	"ttl":         {timeLeft("ex"), 0, 0, reads},
	"pttl":        {timeLeft("px"), 0, 0, reads},
	"expiretime":  {timeLeft("exat"), 0, 0, reads},
	"pexpiretime": {timeLeft("pxat"), 0, 0, reads},
	"expire":      {expire("ex"), 1, 0, neverGrows},
	"pexpire":     {expire("px"), 1, 0, neverGrows},
	"expireat":    {expire("exat"), 1, 0, neverGrows},
	"pexpireat":   {expire("pxat"), 1, 0, neverGrows},
	"persist":     {persist, 0, 0, neverGrows},
}

// Of takes a command apart. Its name must be in lower case, and it must have as many
// words as Redis asks for.
func Of(words []string) protocol.Edit {
	op := operations[words[0]]
	e := protocol.Edit{Name: words[0], Key: words[1], Args: words[2:], OnlyReads: op.effect == reads}
	if at := op.valueAt; at != 0 {
		e.Value, e.Args = words[at], append(words[2:at:at], words[at+1:]...)
	}
	return e
}

// MayGrow reports whether the named command can make a value longer, or create one.
func MayGrow(name string) bool { return operations[name].effect == mayGrow }

// Run runs a command on v, at the given time. After an error, v is as it was.
func Run(e protocol.Edit, v *Value, now int64) reply.Value {
	op, known := operations[e.Name]
	if !known || len(e.Args) < op.leastArgs {
		return reply.Failure("this server does not know the command %.40q in that form", e.Name)
	}
	return op.run(v, call{e, now})
}

// These errors have Redis's words, since programs match on them.

// SyntaxError is the reply to options that make no sense.
func SyntaxError() reply.Value { return reply.Failure("syntax error") }

// NotInteger is the reply to a word or a value that should have been an integer.
func NotInteger() reply.Value { return reply.Failure("value is not an integer or out of range") }

// Overflow is the reply to a sum that does not fit in 64 bits.
func Overflow() reply.Value { return reply.Failure("increment or decrement would overflow") }

func tooLarge(key string) reply.Value { return reply.Failure("%v", protocol.ValueTooLarge(key)) }
