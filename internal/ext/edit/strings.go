package edit

import (
	"strings"

	"shardkv/common"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

func get(v *Value, _ call) reply.Value { return v.Reply() }

func strlen(v *Value, _ call) reply.Value { return reply.Integer(int64(len(v.Text))) }

func typeOf(v *Value, _ call) reply.Value {
	if v.Exists {
		return reply.Status("string")
	}
	return reply.Status("none")
}

func getDel(v *Value, _ call) reply.Value {
	old := v.Reply()
	v.Delete()
	return old
}

// SetOptions are the options of SET and of GETEX, in lower case.
type SetOptions struct {
	Condition string // "nx", "xx" or ""
	WantsOld  bool
	Expiry    string // "ex", "px", "exat", "pxat", "keepttl", "persist" or ""
	amount    string
}

// ParseSetOptions reads what follows the value in a SET. An option may be repeated,
// but must not contradict another.
func ParseSetOptions(args []string) (o SetOptions, ok bool) {
	o, ok = parseOptions(args)
	return o, ok && o.Expiry != "persist"
}

func parseOptions(args []string) (o SetOptions, ok bool) {
	for i := 0; i < len(args); i++ {
		option := strings.ToLower(args[i])
		choice := &o.Expiry
		switch option {
		case "get":
			o.WantsOld = true
			continue
		case "nx", "xx":
			choice = &o.Condition
		case "keepttl", "persist":
		case "ex", "px", "exat", "pxat":
			if i++; i == len(args) {
				return o, false
			}
			o.amount = args[i]
		default:
			return o, false
		}
		if *choice != "" && *choice != option {
			return o, false
		}
		*choice = option
	}
	return o, true
}

func set(v *Value, c call) reply.Value {
	options, ok := ParseSetOptions(c.Args)
	if !ok {
		return SyntaxError()
	}
	return setWith(v, c, options)
}

func setFor(unit timeUnit) func(*Value, call) reply.Value {
	return func(v *Value, c call) reply.Value {
		return setWith(v, c, SetOptions{Expiry: string(unit), amount: c.Args[0]})
	}
}

func getSet(v *Value, c call) reply.Value { return setWith(v, c, SetOptions{WantsOld: true}) }

func setNX(v *Value, c call) reply.Value {
	return reply.OneIf(setWith(v, c, SetOptions{Condition: "nx"}).Kind == reply.StatusKind)
}

func setWith(v *Value, c call, o SetOptions) reply.Value {
	var when deadline
	expires := o.Expiry != "" && o.Expiry != "keepttl"
	if expires {
		var problem reply.Value
		if when, problem = c.positiveDeadline(timeUnit(o.Expiry), o.amount); problem.IsError() {
			return problem
		}
	}
	written, refused := reply.OK(), reply.Null()
	if o.WantsOld {
		written, refused = v.Reply(), v.Reply()
	}
	if (o.Condition == "nx" && v.Exists) || (o.Condition == "xx" && !v.Exists) {
		return refused
	}
	if o.Expiry == "keepttl" {
		v.Set(c.Value)
	} else {
		v.Replace(c.Value)
	}
	if expires {
		v.expireAt(when, c)
	}
	return written
}

func getEx(v *Value, c call) reply.Value {
	o, ok := parseOptions(c.Args)
	if !ok || o.Condition != "" || o.WantsOld || o.Expiry == "keepttl" {
		return SyntaxError()
	}
	old := v.Reply()
	switch {
	case !v.Exists || o.Expiry == "":
	case o.Expiry == "persist":
		persist(v, c)
	default:
		when, problem := c.positiveDeadline(timeUnit(o.Expiry), o.amount)
		if problem.IsError() {
			return problem
		}
		v.expireAt(when, c)
	}
	return old
}

func appendText(v *Value, c call) reply.Value {
	if len(v.Text)+len(c.Value) > common.MaxValueBytes {
		return tooLarge(c.Key)
	}
	v.Set(v.Text + c.Value)
	return strlen(v, c)
}

func getRange(v *Value, c call) reply.Value {
	first, firstOK := keyspace.ParseInteger(c.Args[0])
	last, lastOK := keyspace.ParseInteger(c.Args[1])
	if !firstOK || !lastOK {
		return NotInteger()
	}
	if isBackwards(first, last) {
		return reply.Bulk("")
	}
	start, end := clip(first, last, int64(len(v.Text)))
	// A copy, or a deduplication record or a script would keep the whole value alive.
	return reply.Bulk(strings.Clone(v.Text[start:end]))
}

// isBackwards spots a range that clip would turn into the first element.
func isBackwards(first, last int64) bool { return first < 0 && last < 0 && first > last }

// clip turns two indexes, which count from the end if they are negative, into
// the bounds of a slice. As in Redis, an index before the start means the start.
func clip(first, last, length int64) (start, end int64) {
	if first < 0 {
		first = max(0, first+length)
	}
	if last < 0 {
		last = max(0, last+length)
	}
	end = min(last, length-1) + 1
	return min(first, end), end
}

func setRange(v *Value, c call) reply.Value {
	offset, ok := keyspace.ParseInteger(c.Args[0])
	switch {
	case !ok:
		return NotInteger()
	case offset < 0:
		return reply.Failure("offset is out of range")
	case c.Value == "":
		return strlen(v, c)
	case offset > int64(common.MaxValueBytes-len(c.Value)):
		return tooLarge(c.Key)
	}
	data := padded(v.Text, offset+int64(len(c.Value)))
	copy(data[offset:], c.Value)
	v.Set(string(data))
	return strlen(v, c)
}

// padded returns a copy of text, with zeros added if it is shorter than size.
func padded(text string, size int64) []byte {
	data := make([]byte, max(size, int64(len(text))))
	copy(data, text)
	return data
}
