package edit

import (
	"math/bits"
	"strings"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// Bit 0 of a value is the highest bit of its first byte. The bits past its end are 0.

// redisMostBits is where Redis's offsets end. Our values end much sooner.
const redisMostBits = 1 << 32

func badOffset() reply.Value { return reply.Failure("bit offset is not an integer or out of range") }

func parseOffset(text string) (offset int64, ok bool) {
	offset, ok = keyspace.ParseInteger(text)
	return offset, ok && offset >= 0 && offset < redisMostBits
}

func bitAt[Bytes string | []byte](data Bytes, offset int64) uint64 {
	if offset/8 >= int64(len(data)) {
		return 0
	}
	return uint64(data[offset/8]>>(7-offset%8)) & 1
}

func putBit(data []byte, offset int64, bit uint64) {
	shift := 7 - offset%8
	data[offset/8] = data[offset/8]&^(1<<shift) | byte(bit)<<shift
}

func getBit(v *Value, c call) reply.Value {
	offset, ok := parseOffset(c.Args[0])
	if !ok {
		return badOffset()
	}
	return reply.Integer(int64(bitAt(v.Text, offset)))
}

func setBit(v *Value, c call) reply.Value {
	offset, ok := parseOffset(c.Args[0])
	switch {
	case !ok:
		return badOffset()
	case c.Args[1] != "0" && c.Args[1] != "1":
		return reply.Failure("bit is not an integer or out of range")
	case offset/8 >= common.MaxValueBytes:
		return tooLarge(c.Key)
	}
	old, data := bitAt(v.Text, offset), padded(v.Text, offset/8+1)
	putBit(data, offset, uint64(c.Args[1][0]-'0'))
	v.setIfDifferent(data)
	return reply.Integer(int64(old))
}

// setIfDifferent is Set for the bit commands, which disturb no WATCH when they change no bit.
func (v *Value) setIfDifferent(data []byte) {
	if string(data) != v.Text {
		v.Set(string(data))
	}
}

// A bitRange is the part of a value that BITCOUNT or BITPOS looks at.
type bitRange struct {
	first, last int64
	unit        int64 // in bits
}

// parseBitRange reads as much of "FIRST LAST BYTE|BIT" as there is.
func parseBitRange(args []string) (bitRange, reply.Value) {
	r := bitRange{first: 0, last: -1, unit: 8}
	if len(args) > 3 {
		return r, SyntaxError()
	}
	for i, index := range []*int64{&r.first, &r.last}[:min(2, len(args))] {
		var ok bool
		if *index, ok = keyspace.ParseInteger(args[i]); !ok {
			return r, NotInteger()
		}
	}
	switch {
	case len(args) < 3 || strings.EqualFold(args[2], "byte"):
	case strings.EqualFold(args[2], "bit"):
		r.unit = 1
	default:
		return r, SyntaxError()
	}
	return r, reply.Value{}
}

// in returns the offsets of the range's first bit, and of the one after its last.
func (r bitRange) in(text string) (start, end int64) {
	start, end = clip(r.first, r.last, int64(len(text))*8/r.unit)
	return start * r.unit, end * r.unit
}

func bitCount(v *Value, c call) reply.Value {
	if !v.Exists {
		return reply.Integer(0)
	}
	r, problem := parseBitRange(c.Args)
	switch {
	case len(c.Args) == 1:
		return SyntaxError()
	case isBackwards(r.first, r.last):
		return reply.Integer(0)
	case problem.IsError():
		return problem
	}
	count := 0
	for at, end := r.in(v.Text); at < end; {
		if at%8 == 0 && at+8 <= end {
			count += bits.OnesCount8(v.Text[at/8])
			at += 8
		} else {
			count += int(bitAt(v.Text, at))
			at++
		}
	}
	return reply.Integer(int64(count))
}

func bitPos(v *Value, c call) reply.Value {
	wanted, ok := keyspace.ParseInteger(c.Args[0])
	switch {
	case !ok:
		return NotInteger()
	case wanted != 0 && wanted != 1:
		return reply.Failure("The bit argument must be 1 or 0.")
	case !v.Exists:
		return reply.Integer(-wanted)
	}
	r, problem := parseBitRange(c.Args[1:])
	if problem.IsError() {
		return problem
	}
	start, end := r.in(v.Text)
	otherByte := byte(wanted - 1) // It has eight of the other bit.
	for at := start; at < end; {
		switch {
		case at%8 == 0 && v.Text[at/8] == otherByte:
			at += 8
		case bitAt(v.Text, at) == uint64(wanted):
			return reply.Integer(at)
		default:
			at++
		}
	}
	if isOpenEnded := len(c.Args) < 3; wanted == 0 && isOpenEnded && start < end {
		return reply.Integer(end)
	}
	return reply.Integer(-1)
}
