// This file has the table "redis", through which a script reaches the data.

package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"shardkv/internal/gateway/reply"
)

const (
	logWarning = 3 // the highest level of redis.log
	replAll    = 3 // the highest flag of redis.set_repl

	wrongArguments = "ERR wrong number or type of arguments"
)

func (m *machine) redisTable() *lua.LTable {
	table := m.newLibrary(library{
		"call":         m.redisCall,
		"pcall":        m.redisPcall,
		"error_reply":  m.redisErrorReply,
		"status_reply": m.redisStatusReply,
		"sha1hex":      m.redisSHA1,
		"log":          m.redisLog,
		"setresp":      m.redisSetResp,
		"set_repl":     m.redisSetRepl,
		// A script's writes are always replicated as writes, never by running it again.
		"replicate_commands": func(L *lua.LState) int { return push(L, lua.LTrue) },
	})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		table.RawSetString(name, lua.LNumber(level))
	}
	for flags, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		table.RawSetString(name, lua.LNumber(flags))
	}
	table.RawSetString("REPL_SLAVE", table.RawGetString("REPL_REPLICA"))
	table.RawSetString("REDIS_VERSION", lua.LString("7.0.15"))
	table.RawSetString("REDIS_VERSION_NUM", lua.LNumber(0x07_00_0f))
	return table
}

func (m *machine) redisCall(L *lua.LState) int {
	result, failed := m.command(L)
	if failed {
		return raise(L, result)
	}
	return push(L, result)
}

func (m *machine) redisPcall(L *lua.LState) int {
	result, _ := m.command(L)
	return push(L, result)
}

// command runs the command whose words are on the stack.
func (m *machine) command(L *lua.LState) (result lua.LValue, failed bool) {
	if L.GetTop() == 0 {
		return m.errorTable("ERR Please specify at least one argument for this redis lib call"), true
	}
	words := make([]string, L.GetTop())
	for i := range words {
		switch word := L.Get(i + 1).(type) {
		case lua.LString:
			words[i] = string(word)
		case lua.LNumber:
			words[i] = formatNumber(float64(word), exactDigits)
		default:
			return m.errorTable("ERR Lua redis lib command arguments must be strings or integers"), true
		}
		// The host may keep a copy until the script's writes are committed.
		m.charge(stringBytes + len(words[i]))
	}
	answer, err := m.host.Call(words)
	if err != nil {
		panic(stop{err})
	}
	m.check()
	return m.toLua(answer), answer.IsError()
}

func (m *machine) redisErrorReply(L *lua.LState) int {
	text, ok := L.Get(1).(lua.LString)
	if !ok || L.GetTop() != 1 {
		text = wrongArguments
	}
	return push(L, m.errorTable(strings.TrimPrefix(string(text), "-")))
}

func (m *machine) redisStatusReply(L *lua.LState) int {
	if L.Get(1).Type() != lua.LTString || L.GetTop() != 1 {
		return push(L, m.errorTable(wrongArguments))
	}
	return push(L, m.record("ok", L.Get(1)))
}

func (m *machine) redisSHA1(L *lua.LState) int {
	if L.GetTop() != 1 {
		return raise(L, m.errorTable("ERR wrong number of arguments"))
	}
	text, _ := toText(L.Get(1))
	m.step(len(text) / itemsPerStep)
	sum := SHA(text)
	m.charge(len(sum))
	return push(L, m.newString(sum))
}

// redisLog discards the message, so that a script cannot fill the router's log.
func (m *machine) redisLog(L *lua.LState) int {
	level, ok := toNumber(L.Get(1))
	switch {
	case L.GetTop() < 2:
		return raise(L, m.errorTable("ERR redis.log() requires two arguments or more."))
	case !ok:
		return raise(L, m.errorTable("ERR First argument must be a number (log level)."))
	case truncate(level) < 0 || truncate(level) > logWarning:
		return raise(L, m.errorTable("ERR Invalid debug level."))
	}
	return 0
}

func (m *machine) redisSetResp(L *lua.LState) int {
	if L.GetTop() != 1 {
		return raise(L, m.errorTable("ERR redis.setresp() requires one argument."))
	}
	n, _ := toNumber(L.Get(1))
	version := reply.Version(truncate(n))
	if version != reply.RESP2 && version != reply.RESP3 {
		return raise(L, m.errorTable("ERR RESP version must be 2 or 3."))
	}
	m.resp = version
	return 0
}

// redisSetRepl only checks its argument, since Raft replicates every write.
func (m *machine) redisSetRepl(L *lua.LState) int {
	if L.GetTop() != 1 {
		return raise(L, m.errorTable("ERR redis.set_repl() requires two arguments."))
	}
	if flags, _ := toNumber(L.Get(1)); truncate(flags)&^replAll != 0 {
		return raise(L, m.errorTable("ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."))
	}
	return 0
}
