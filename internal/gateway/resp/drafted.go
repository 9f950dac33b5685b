package resp

import (
	"strings"

	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/keyspace"
)

// This file is what the commands on keys do inside a transaction.

func editKey(d *draft, words []string) reply.Value {
	return edit.Run(edit.Of(words), d.value(words[1]), d.now)
}

func draftMGet(d *draft, words []string) reply.Value {
	values := make([]reply.Value, len(words)-1)
	for i, key := range words[1:] {
		values[i] = d.value(key).Reply()
	}
	return reply.Array(values...)
}

func draftExists(d *draft, words []string) reply.Value {
	var found int64
	for _, key := range words[1:] {
		if d.value(key).Exists {
			found++
		}
	}
	return reply.Integer(found)
}

func draftDel(d *draft, words []string) reply.Value {
	var deleted int64
	for _, key := range words[1:] {
		if d.value(key).Delete() {
			deleted++
		}
	}
	return reply.Integer(deleted)
}

func draftMSet(d *draft, words []string) reply.Value {
	if len(words)%2 == 0 {
		return wrongArity(words[0])
	}
	for i := 1; i < len(words); i += 2 {
		d.value(words[i]).Replace(words[i+1])
	}
	return reply.OK()
}

func draftMSetNX(d *draft, words []string) reply.Value {
	if len(words)%2 == 0 {
		return wrongArity(words[0])
	}
	for i := 1; i < len(words); i += 2 {
		if d.value(words[i]).Exists {
			return reply.Integer(0)
		}
	}
	draftMSet(d, words)
	return reply.Integer(1)
}

// rename is RENAME and RENAMENX.
func rename(d *draft, words []string) reply.Value {
	from, to, onlyIfNew := d.value(words[1]), d.value(words[2]), words[0] == "renamenx"
	switch {
	case !from.Exists:
		return reply.Failure("no such key")
	case onlyIfNew && to.Exists:
		return reply.Integer(0)
	case from != to:
		*to = *from
		to.Changed = true
		from.Delete()
	}
	if onlyIfNew {
		return reply.Integer(1)
	}
	return reply.OK()
}

func copyKey(d *draft, words []string) reply.Value {
	mayReplace := false
	for i := 3; i < len(words); i++ {
		switch {
		case isOneOf(words[i], "replace"):
			mayReplace = true
		case isOneOf(words[i], "db") && i+1 < len(words):
			i++
			if problem := checkDatabase(words[i]); problem.IsError() {
				return problem
			}
		default:
			return edit.SyntaxError()
		}
	}
	from, to := d.value(words[1]), d.value(words[2])
	if from == to {
		return reply.Failure("source and destination objects are the same")
	}
	if !from.Exists || (to.Exists && !mayReplace) {
		return reply.Integer(0)
	}
	*to = *from
	to.Changed = true
	return reply.Integer(1)
}

func checkDatabase(text string) reply.Value {
	switch n, ok := keyspace.ParseInteger(text); {
	case !ok:
		return edit.NotInteger()
	case n != 0:
		return reply.Failure("DB index is out of range")
	}
	return reply.OK()
}

var bitOperators = map[string]func(a, b byte) byte{
	"and": func(a, b byte) byte { return a & b },
	"or":  func(a, b byte) byte { return a | b },
	"xor": func(a, b byte) byte { return a ^ b },
	"not": func(a, _ byte) byte { return ^a },
}

func bitOp(d *draft, words []string) reply.Value {
	name, sources := strings.ToLower(words[1]), words[3:]
	operator := bitOperators[name]
	switch {
	case operator == nil:
		return edit.SyntaxError()
	case name == "not" && len(sources) != 1:
		return reply.Failure("BITOP NOT must be called with a single source key.")
	}
	size := 0
	for _, key := range sources {
		size = max(size, len(d.value(key).Text))
	}
	// A source that is shorter counts as padded with zeros.
	if size*len(sources) > maxBitOpBytes {
		return reply.Failure("BITOP's sources, each as long as the longest, are over %d MiB; use several commands", maxBitOpBytes>>20)
	}
	result, source := make([]byte, size), make([]byte, size)
	copy(result, d.value(sources[0]).Text)
	if name != "not" {
		sources = sources[1:]
	}
	for _, key := range sources {
		clear(source[copy(source, d.value(key).Text):])
		for i := range result {
			result[i] = operator(result[i], source[i])
		}
	}
	if size == 0 {
		d.value(words[2]).Delete()
	} else {
		d.value(words[2]).Replace(string(result))
	}
	return reply.Integer(int64(size))
}
