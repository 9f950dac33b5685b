package edit

import (
	"math/big"
	"strings"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// A field is one step of BITFIELD, on an integer that starts at any bit of the value.
type field struct {
	verb          string // "get", "set" or "incrby"
	overflow      string // "wrap", "sat" or "fail"
	signed        bool
	width, offset int64
	operand       int64
}

func bitField(v *Value, c call) reply.Value {
	fields, problem := parseFields(c.Args)
	if problem.IsError() {
		return problem
	}
	size := int64(0) // that the writes need
	for _, f := range fields {
		if f.verb != "get" {
			size = max(size, (f.offset+f.width+7)/8)
		}
	}
	switch {
	case size > 0 && c.Name == "bitfield_ro":
		return reply.Failure("BITFIELD_RO only supports the GET subcommand")
	case size > common.MaxValueBytes:
		return tooLarge(c.Key)
	}
	data, results := padded(v.Text, size), make([]reply.Value, len(fields))
	for i, f := range fields {
		results[i] = f.run(data)
	}
	v.setIfDifferent(data)
	return reply.Array(results...)
}

func parseFields(args []string) (fields []field, problem reply.Value) {
	overflow := "wrap"
	for len(args) > 0 {
		verb := strings.ToLower(args[0])
		words := map[string]int{"overflow": 2, "get": 3, "set": 4, "incrby": 4}[verb]
		if words == 0 || words > len(args) {
			return nil, SyntaxError()
		}
		if verb == "overflow" {
			overflow = strings.ToLower(args[1])
			if overflow != "wrap" && overflow != "sat" && overflow != "fail" {
				return nil, reply.Failure("Invalid OVERFLOW type specified")
			}
		} else {
			f := field{verb: verb, overflow: overflow}
			if problem := f.parse(args[1:words]); problem.IsError() {
				return nil, problem
			}
			fields = append(fields, f)
		}
		args = args[words:]
	}
	return fields, problem
}

// parse reads a type such as "i16", an offset, and perhaps an operand.
func (f *field) parse(args []string) reply.Value {
	width, signed := strings.CutPrefix(args[0], "i")
	mostBits := int64(64)
	if !signed {
		width, mostBits = strings.TrimPrefix(args[0], "u"), 63
	}
	f.signed = signed
	if f.width, _ = keyspace.ParseInteger(width); width == args[0] || f.width < 1 || f.width > mostBits {
		return reply.Failure("Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}

	offset, inWidths := strings.CutPrefix(args[1], "#")
	var ok bool
	if f.offset, ok = parseOffset(offset); inWidths {
		f.offset *= f.width
	}
	if !ok || f.offset >= redisMostBits {
		return badOffset()
	}
	if len(args) == 3 {
		if f.operand, ok = keyspace.ParseInteger(args[2]); !ok {
			return NotInteger()
		}
	}
	return reply.Value{}
}

func (f field) run(data []byte) reply.Value {
	old := f.read(data)
	if f.verb == "get" {
		return reply.Integer(old)
	}
	next, fits := f.next(old)
	if !fits {
		return reply.Null()
	}
	for i := range f.width {
		putBit(data, f.offset+i, uint64(next)>>(f.width-1-i)&1)
	}
	if f.verb == "set" {
		return reply.Integer(old)
	}
	return reply.Integer(f.read(data))
}

func (f field) read(data []byte) int64 {
	var raw uint64
	for i := range f.width {
		raw = raw<<1 | bitAt(data, f.offset+i)
	}
	if unused := 64 - f.width; f.signed {
		return int64(raw<<unused) >> unused // This copies the sign into the unused bits.
	}
	return int64(raw)
}

// next returns the number whose lowest bits are to be written.
func (f field) next(old int64) (next int64, fits bool) {
	wrapped, exact := f.operand, big.NewInt(f.operand)
	switch {
	case f.verb == "incrby":
		wrapped += old
		exact.Add(exact, big.NewInt(old))
	case !f.signed:
		exact.SetUint64(uint64(f.operand)) // To Redis, a negative number is then a very large one.
	}
	least, most := int64(0), int64(1)<<f.width-1
	if f.signed {
		least, most = int64(-1)<<(f.width-1), int64(1)<<(f.width-1)-1
	}
	switch {
	case f.overflow == "wrap":
		return wrapped, true
	case exact.Cmp(big.NewInt(least)) < 0:
		return least, f.overflow == "sat"
	case exact.Cmp(big.NewInt(most)) > 0:
		return most, f.overflow == "sat"
	}
	return wrapped, true
}
