package resp

import (
	"slices"
	"strings"

	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/reply"
)

// This file is the table of commands. Dispatch, COMMAND and the manual's list all come from it.

// A command is described as Redis describes it. Its functions get all of a request's
// words, of which the first is the name in lower case.
type command struct {
	name  string
	arity int    // the number of words, or if it is negative, the least number
	flags string // those of Redis's that mean something here
	keys  keyPositions

	// local answers without the cluster.
	local func(s *session, words []string) reply.Value
	// drafted runs the command as a part of a transaction.
	drafted func(d *draft, words []string) reply.Value
	// direct runs it outside MULTI and scripts. If there is none, it is a transaction of its own.
	direct func(s *session, words []string) job

	group string
	meter *metrics.Meter
}

// A group is one row of the manual's list.
type group struct {
	about    string
	commands []command
}

func commandGroups() []group {
	const (
		reads, writes, grows = "readonly", "write", "write denyoom"
		notInScripts         = "noscript"
		beforeAuth           = "noscript no_auth"
		evaluates            = "noscript movablekeys"
	)
	// The commands of the first release are plain calls, which work before an upgrade too.
	onKey := func(name string, arity int, flags string, direct func(*session, []string) job) command {
		return command{name: name, arity: arity, flags: flags, keys: keyPositions{1, 1, 1}, drafted: editKey, direct: direct}
	}
	onKeys := func(name string, arity int, flags string, keys keyPositions, drafted func(*draft, []string) reply.Value, direct func(*session, []string) job) command {
		return command{name: name, arity: arity, flags: flags, keys: keys, drafted: drafted, direct: direct}
	}
	alone := func(name string, arity int, flags string, direct func(*session, []string) job) command {
		return command{name: name, arity: arity, flags: flags, direct: direct}
	}
	local := func(name string, arity int, flags string, answer func(*session, []string) reply.Value) command {
		return command{name: name, arity: arity, flags: flags, local: answer}
	}
	every, pairs, two := keyPositions{1, -1, 1}, keyPositions{1, -1, 2}, keyPositions{1, 2, 1}

	return []group{
		{"strings", []command{
			onKey("get", 2, reads, get),
			onKey("set", -3, grows, set),
			onKey("setnx", 3, grows, setNX),
			onKey("setex", 4, grows, atHolder),
			onKey("psetex", 4, grows, atHolder),
			onKey("getset", 3, grows, atHolder),
			onKey("getdel", 2, writes, getDel),
			onKey("getex", -2, writes, atHolder),
			onKey("append", 3, grows, appendValue),
			onKey("getrange", 4, reads, atHolder),
			onKey("substr", 4, reads, atHolder),
			onKey("setrange", 4, grows, atHolder),
			onKey("strlen", 2, reads, strlen),
			onKey("type", 2, reads, typeOf),
		}},
		{"numbers", []command{
			onKey("incr", 2, grows, increment),
			onKey("incrby", 3, grows, increment),
			onKey("decr", 2, grows, increment),
			onKey("decrby", 3, grows, increment),
			onKey("incrbyfloat", 3, grows, atHolder),
		}},
		{"bits", []command{
			onKey("getbit", 3, reads, atHolder),
			onKey("setbit", 4, grows, atHolder),
			onKey("bitcount", -2, reads, atHolder),
			onKey("bitpos", -3, reads, atHolder),
			onKey("bitfield", -2, grows, atHolder),
			onKey("bitfield_ro", -2, reads, atHolder),
		}},
		{"lifetimes", []command{
			onKey("expire", -3, writes, atHolder),
			onKey("pexpire", -3, writes, atHolder),
			onKey("expireat", -3, writes, atHolder),
			onKey("pexpireat", -3, writes, atHolder),
			onKey("persist", 2, writes, atHolder),
			onKey("ttl", 2, reads, atHolder),
			onKey("pttl", 2, reads, atHolder),
			onKey("expiretime", 2, reads, atHolder),
			onKey("pexpiretime", 2, reads, atHolder),
		}},
		{"several keys, atomic", []command{
			onKeys("msetnx", -3, grows, pairs, draftMSetNX, nil),
			onKeys("rename", 3, writes, two, rename, nil),
			onKeys("renamenx", 3, writes, two, rename, nil),
			onKeys("copy", -3, grows, two, copyKey, nil),
			onKeys("bitop", -4, grows, keyPositions{2, -1, 1}, bitOp, nil),
		}},
		{"several keys, atomic on each server", []command{
			onKeys("mget", -2, reads, every, draftMGet, mget),
			onKeys("mset", -3, grows, pairs, draftMSet, mset),
			onKeys("del", -2, writes, every, draftDel, del),
			onKeys("unlink", -2, writes, every, draftDel, del),
			onKeys("exists", -2, reads, every, draftExists, exists),
			onKeys("touch", -2, reads, every, draftExists, exists),
		}},
		{"all keys, not atomic", []command{
			alone("scan", -2, reads, (*session).scan),
			alone("keys", 2, reads, (*session).listKeys),
			alone("randomkey", 1, reads, (*session).randomKey),
			alone("dbsize", 1, reads, dbSize),
			alone("flushdb", -1, writes, (*session).flush),
			alone("flushall", -1, writes, (*session).flush),
		}},
		{"transactions", []command{
			local("multi", 1, notInScripts, (*session).multi),
			alone("exec", 1, notInScripts, (*session).exec),
			local("discard", 1, notInScripts, (*session).discard),
			onKeys("watch", -2, notInScripts, every, nil, (*session).watch),
			local("unwatch", 1, notInScripts, (*session).unwatch),
		}},
		{"scripts", []command{
			alone("eval", -3, evaluates, (*session).eval),
			alone("evalsha", -3, evaluates, (*session).eval),
			alone("eval_ro", -3, reads+" "+evaluates, (*session).eval),
			alone("evalsha_ro", -3, reads+" "+evaluates, (*session).eval),
			local("script", -2, notInScripts, (*session).script),
			local("function", -2, notInScripts, (*session).function),
		}},
		{"the connection", []command{
			local("auth", -2, beforeAuth, (*session).auth),
			local("hello", -1, beforeAuth, (*session).hello),
			local("reset", 1, beforeAuth, (*session).reset),
			local("quit", -1, beforeAuth, (*session).hangUp),
			local("client", -2, notInScripts, (*session).client),
			local("select", 2, "", (*session).selectDatabase),
			local("ping", -1, "", (*session).ping),
			local("echo", 2, "", (*session).echo),
		}},
		{"the router", []command{
			local("time", 1, "", (*session).time),
			local("info", -1, "", (*session).info),
			local("command", -1, notInScripts, (*session).command),
			local("config", -2, notInScripts, (*session).config),
		}},
	}
}

func (c *command) has(flag string) bool {
	for own := range strings.FieldsSeq(c.flags) {
		if own == flag {
			return true
		}
	}
	return false
}

func (c *command) accepts(words []string) bool {
	return len(words) == c.arity || (c.arity < 0 && len(words) >= -c.arity)
}

// keyPositions says which of a command's words are keys. A negative last means the last word.
type keyPositions struct{ first, last, step int }

func (c *command) keysIn(words []string) []string {
	at := c.keys
	switch {
	case c.has("movablekeys"):
		keys, _, _ := splitScriptArgs(words)
		return keys
	case at.step == 0:
		return nil
	case at.last > 0:
		return words[at.first : at.last+1]
	}
	var keys []string
	for i := at.first; i < len(words); i += at.step {
		keys = append(keys, words[i])
	}
	return keys
}

// A commandTable is one Server's commands. Those that use the cluster have a meter
// each, and everything else shares one.
type commandTable struct {
	all    []*command
	byName map[string]*command
	other  *metrics.Meter
}

func newCommandTable(meters *metrics.Router) commandTable {
	t := commandTable{byName: map[string]*command{}, other: meters.Meter("redis", "other")}
	for _, g := range commandGroups() {
		for _, c := range g.commands {
			c.group, c.meter = g.about, t.other
			if c.local == nil {
				c.meter = meters.Meter("redis", c.name)
			}
			t.all = append(t.all, &c)
			t.byName[c.name] = &c
		}
	}
	return t
}

// find returns the command with a name in any case, or nil.
func (t commandTable) find(name string) *command {
	const longestName = 32 // A longer one is unknown however it goes on.
	return t.byName[strings.ToLower(name[:min(len(name), longestName)])]
}

// isOneOf reports whether word is one of some choices, in any case.
func isOneOf(word string, choices ...string) bool {
	return slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(word, choice) })
}
