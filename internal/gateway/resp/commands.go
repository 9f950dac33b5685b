package resp

import (
	"cmp"
	"strings"

	"shardkv/internal/ext/metrics"
)

// A command takes from least to most arguments. It is either about the
// connection or about keys.
type command struct {
	least, most int
	local       func(s *session, args []string) reply
	data        func(args []string) job
}

func commands(cursors *cursorTable) map[string]command {
	return map[string]command{
		"get":    {1, 1, nil, get},
		"mget":   {1, maxWords, nil, mget},
		"strlen": {1, 1, nil, strlen},
		"type":   {1, 1, nil, typeOf},
		"exists": {1, maxWords, nil, exists},
		"dbsize": {0, 0, nil, dbsize},
		"scan":   {1, maxWords, nil, cursors.scan},
		"set":    {2, maxWords, nil, set},
		"setnx":  {2, 2, nil, setnx},
		"mset":   {2, maxWords, nil, mset},
		"append": {2, 2, nil, appendValue},
		"getdel": {1, 1, nil, getdel},
		"del":    {1, maxWords, nil, del},
		"unlink": {1, maxWords, nil, del},
		"incr":   {1, 1, nil, incr},
		"decr":   {1, 1, nil, decr},
		"incrby": {2, 2, nil, incrby},
		"decrby": {2, 2, nil, decrby},

		"auth":   {1, maxWords, (*session).auth, nil},
		"hello":  {0, maxWords, (*session).hello, nil},
		"ping":   {0, 1, (*session).ping, nil},
		"echo":   {1, 1, (*session).echo, nil},
		"select": {1, 1, (*session).selectDatabase, nil},
		"client": {1, maxWords, (*session).client, nil},
		"info":   {0, maxWords, (*session).info, nil},
	}
}

// A commandTable is one Server's commands. Those on keys have a meter each, and
// everything else shares one.
type commandTable struct {
	byName map[string]meteredCommand
	other  *metrics.Meter
}

type meteredCommand struct {
	command
	meter *metrics.Meter
}

func newCommandTable(meters *metrics.Router) commandTable {
	t := commandTable{map[string]meteredCommand{}, meters.Meter("redis", "other")}
	for name, c := range commands(newCursorTable()) {
		if c.data != nil {
			t.byName[name] = meteredCommand{c, meters.Meter("redis", name)}
		} else {
			t.byName[name] = meteredCommand{c, t.other}
		}
	}
	return t
}

// interpret decides what a request means on this connection.
func (s *session) interpret(words []string) (j job) {
	const longestName = 32 // A longer one is unknown however it goes on.
	name, args := strings.ToLower(words[0][:min(len(words[0]), longestName)]), words[1:]
	c, known := s.commands.byName[name]
	switch {
	case name == "quit":
		s.quit = true
		j = answer(okay())
	case s.needsAuth && name != "auth" && name != "hello":
		j = answer(denied("NOAUTH", "Authentication required."))
	case s.inMulti || name == "multi":
		j = answer(s.refuseTransaction(name))
	case !known:
		j = answer(unsupported(name, words[0]))
	case len(args) < c.least || len(args) > c.most:
		j = answer(wrongArity(name))
	case c.local != nil:
		j = answer(c.local(s, args))
	default:
		j = c.data(args)
	}
	j.meter = cmp.Or(c.meter, s.commands.other)
	return j
}

// refuseTransaction refuses a whole block. Clients send one without waiting for
// MULTI's reply, so refusing only that would run the rest with no transaction.
func (s *session) refuseTransaction(name string) reply {
	s.inMulti = name != "exec" && name != "discard"
	switch name {
	case "exec":
		return coded("EXECABORT", "transactions are not supported, and nothing since MULTI was run")
	case "discard":
		return okay()
	}
	return failure("transactions are not supported; nothing is run from MULTI until EXEC or DISCARD")
}

const noExpiry = "expiry is not supported, and nothing was changed"

func unsupported(name, typed string) reply {
	switch name {
	case "expire", "pexpire", "expireat", "pexpireat", "expiretime", "pexpiretime", "ttl", "pttl", "persist", "setex", "psetex", "getex":
		return failure(noExpiry)
	case "exec", "discard":
		return failure("%s without MULTI", strings.ToUpper(name))
	case "watch", "unwatch":
		return failure("transactions are not supported")
	case "keys":
		return failure("KEYS is not supported; use SCAN with MATCH, or redis-cli --scan --pattern")
	case "cluster": // Clients that probe for a cluster look for these words.
		return failure("This instance has cluster support disabled")
	}
	return failure("unknown command %.40q; shardkv has only Redis's basic commands on strings", typed)
}

func wrongArity(name string) reply {
	return failure("wrong number of arguments for '%s' command", name)
}
