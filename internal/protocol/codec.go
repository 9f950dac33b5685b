// Package protocol defines every message that shardkv's programs exchange, and
// every command that their logs carry, with one encoding for both.
//
// A message is a byte for its kind, then its fields in order: numbers as
// varints, and strings and lists behind their length. Each type lists its
// fields once, in a method that serves both directions. Those fields never
// change: version.go says how to add one.
package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"shardkv/internal/keyspace"
)

// A Message is a request, a reply or a logged command.
type Message interface{ fields(c *codec) }

const (
	maxList = 1 << 20
	// An element may be far larger in memory than on the wire, so a longer list
	// than this grows as it is decoded, and not on the word of its length.
	trustedList = 1 << 10
	// keptBytes is the limit for codec.share on strings that a client's caller may keep.
	keptBytes = 8 << 10
	// A message over this size is not copied. It must be more than the buffer of a
	// connection in package net, whose bytes are used again.
	adoptedBytes = 64 << 10
)

// SharedBytes is the limit for codec.share on strings that a server is soon done with.
// Whoever keeps a decoded string of up to this size for long should copy it.
const SharedBytes = 256 << 10

var errMalformed = errors.New("malformed message")

// ErrUnknownKind is the error for a message that a newer version may have written.
var ErrUnknownKind = fmt.Errorf("%w: unknown kind", errMalformed)

// Encode returns the bytes of m.
func Encode(m Message) []byte { return AppendEncoded(nil, m) }

// AppendEncoded appends the bytes of m to data.
func AppendEncoded(data []byte, m Message) []byte {
	body := Body{Message: m}
	return body.encode(slices.Grow(data, body.Size()), nil)
}

// Decode reads exactly one message. The result shares no memory with data.
func Decode(data []byte) (Message, error) {
	body, err := decode(codec{mode: decoding, data: data})
	return body.Message, err
}

// A Body is a Message in the form that package net sends.
type Body struct {
	Message       Message
	SenderVersion uint64 // the newest version that the sender speaks, or 0 if it does not say
}

// DecodeBody is Decode that also returns the sender's version. If data is over
// adoptedBytes, the result may point into it, so it must never change afterwards.
func DecodeBody(data []byte) (Body, error) {
	c := codec{mode: decoding, data: data}
	if len(data) > adoptedBytes {
		c.adopted = len(data)
	}
	return decode(c)
}

func decode(c codec) (Body, error) {
	data := c.data
	if len(data) == 0 {
		return Body{}, errMalformed
	}
	goType := kinds[data[0]&^taggedBit].goType
	if goType == nil {
		return Body{}, ErrUnknownKind
	}
	m := reflect.New(goType).Interface().(Message)
	c.data = data[1:]
	c = c.run(m)
	switch {
	case c.failed:
	case data[0]&taggedBit != 0:
		if body := (&Body{Message: m}); body.readTagged(c.data) {
			return *body, nil
		}
	case len(c.data) == 0:
		return Body{Message: m}, nil
	}
	return Body{}, fmt.Errorf("%w: bad fields in %T", errMalformed, m)
}

// Size returns the length of the encoding.
func (b Body) Size() int {
	return 1 + codec{mode: measuring}.run(b.Message).size + len(b.taggedBytes())
}

// Encode writes the message, leaving any error in w.
func (b Body) Encode(w *bufio.Writer) {
	_, _ = w.Write(b.encode(w.AvailableBuffer(), w))
}

// encode appends the message to data. With a spill, it may write the beginning
// of the message there, and return only the rest.
func (b Body) encode(data []byte, spill *bufio.Writer) []byte {
	k, tagged := kindOf[reflect.TypeOf(b.Message)], b.taggedBytes()
	first := k.number
	if len(tagged) > 0 || k.traits&addedInVersion2 != 0 {
		first |= taggedBit
	}
	data = codec{mode: encoding, data: append(data, first), spill: spill}.run(b.Message).data
	return append(data, tagged...)
}

// A codec passes over a message's fields in one of three modes.
type codec struct {
	mode   mode
	data   []byte        // what has been encoded, or is left to decode
	text   string        // see share
	spill  *bufio.Writer // if set, it takes what does not fit in data
	size   int
	failed bool

	adopted int // the message's size, if strings may point into it
}

type mode uint8

const (
	measuring mode = iota
	encoding
	decoding
)

// codecs saves an allocation a pass: a codec cannot stay on the stack, since
// fields is called through an interface.
var codecs = sync.Pool{New: func() any { return new(codec) }}

// run returns the codec as it is after passing over m's fields.
func (start codec) run(m Message) codec {
	c := codecs.Get().(*codec)
	*c = start
	m.fields(c)
	end := *c
	*c = codec{}
	codecs.Put(c)
	return end
}

func (c *codec) fail() { c.failed, c.data = true, nil }

func (c *codec) uint(v *uint64) {
	switch c.mode {
	case measuring:
		c.size += (bits.Len64(*v|1) + 6) / 7
	case encoding:
		c.data = binary.AppendUvarint(c.data, *v)
	case decoding:
		value, size := binary.Uvarint(c.data)
		if size <= 0 {
			c.fail()
			return
		}
		*v, c.data = value, c.data[size:]
	}
}

// bounded codes a number that may not exceed limit, and returns it.
func (c *codec) bounded(v, limit int) int {
	wide := uint64(v)
	c.uint(&wide)
	if c.mode == decoding && wide > uint64(limit) {
		c.fail()
		return 0
	}
	return int(wide)
}

func (c *codec) bool(v *bool) {
	bit := byte(0)
	if *v {
		bit = 1
	}
	bit = c.small(bit, 1)
	if c.mode == decoding {
		*v = bit == 1
	}
}

// small is bounded for a limit below 128, which takes one byte.
func (c *codec) small(v, limit byte) byte {
	switch {
	case c.mode == measuring:
		c.size++
	case c.mode == encoding:
		c.data = append(c.data, v)
	case len(c.data) == 0 || c.data[0] > limit:
		c.fail()
	default:
		v, c.data = c.data[0], c.data[1:]
	}
	return v
}

// numbersRoom is kept free in a spill's buffer, for the numbers that follow a string.
// If one of them did not fit, append would copy the whole buffer.
const numbersRoom = 3 * binary.MaxVarintLen64

func (c *codec) string(v *string) {
	switch size := c.bounded(len(*v), len(c.data)); {
	case c.mode == measuring:
		c.size += size
	case c.mode == decoding && size > len(c.data):
		c.fail()
	case c.mode == decoding && size > 0 && c.text != "":
		start := len(c.text) - len(c.data)
		*v, c.data = c.text[start:start+size], c.data[size:]
	case c.mode == decoding && c.adopted > 0 && size > c.adopted*7/8:
		// A smaller part is copied, since it would keep all the rest alive.
		*v, c.data = unsafe.String(&c.data[0], size), c.data[size:]
	case c.mode == decoding:
		*v, c.data = string(c.data[:size]), c.data[size:]
	case c.spill != nil && size+numbersRoom > cap(c.data)-len(c.data):
		_, _ = c.spill.Write(c.data)
		_, _ = c.spill.WriteString(*v)
		if c.spill.Available() < numbersRoom {
			_ = c.spill.Flush()
		}
		c.data = c.spill.AvailableBuffer()
	default:
		c.data = append(c.data, *v...)
	}
}

// share decodes the strings of fields as parts of one allocation, if the rest of
// the message is within limit. Any one of them then keeps all of that alive.
func (c *codec) share(limit int, fields func()) {
	switch {
	case c.mode != decoding || len(c.data) > limit:
	case c.adopted > 0 && c.adopted <= limit:
		c.text = unsafe.String(unsafe.SliceData(c.data), len(c.data))
	default:
		c.text = string(c.data)
	}
	fields()
	c.text = ""
}

func (c *codec) placement(v *keyspace.Placement) { enum(c, v, keyspace.ByHash) }

func (c *codec) span(v *keyspace.Span) {
	c.string(&v.Start)
	c.string(&v.End)
	if c.mode == decoding && !v.Valid() {
		c.fail()
	}
}

func (c *codec) strings(v *[]string)      { list(c, v, func(s *string, c *codec) { c.string(s) }) }
func (c *codec) uints(v *[]uint64)        { list(c, v, func(n *uint64, c *codec) { c.uint(n) }) }
func (c *codec) spans(v *[]keyspace.Span) { list(c, v, func(s *keyspace.Span, c *codec) { c.span(s) }) }

// enum codes one of the constants from zero to last.
func enum[E ~uint8](c *codec, v *E, last E) {
	if value := c.small(byte(*v), byte(last)); c.mode == decoding {
		*v = E(value)
	}
}

func optional[T any](c *codec, v **T, fields func(*T, *codec)) {
	present := *v != nil
	c.bool(&present)
	if present && c.mode == decoding {
		*v = new(T)
	}
	if present {
		fields(*v, c)
	}
}

func list[T any](c *codec, v *[]T, fields func(*T, *codec)) {
	// Every element takes a byte at least.
	length := c.bounded(len(*v), min(len(c.data), maxList))
	if c.mode == decoding && length > 0 {
		*v = make([]T, min(length, trustedList))
	}
	for i := 0; i < length && !c.failed; i++ {
		if i == len(*v) {
			*v = append(*v, make([]T, min(length-i, 3*i))...)
		}
		fields(&(*v)[i], c)
	}
}
