// This file has the machine on which a script runs: its globals, its stacks, and the
// way that Lua's errors are raised and caught.

package script

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"shardkv/internal/gateway/reply"
)

// machines holds idle machines. Building the libraries takes far longer than
// running a typical script.
var machines = sync.Pool{New: func() any { return newMachine() }}

// A machine runs one script at a time.
type machine struct {
	meter

	shared      *lua.Global
	globals     *lua.LTable // what a script knows as _G
	names       *lua.LTable // the globals, and the functions of operators.go
	environment *lua.LTable // stays empty, so that we see each assignment to a global
	stringMeta  *lua.LTable // what getmetatable("") returns
	jsonNull    *lua.LUserData
	readOnly    map[*lua.LTable]bool
	idleStacks  []*lua.LState

	// begin resets these for each run.
	pcallDepth int
	resp       reply.Version // chosen by redis.setresp
	randomBits uint64
}

// A library maps names to the Go functions behind them.
type library map[string]lua.LGFunction

func newMachine() *machine {
	m := &machine{readOnly: map[*lua.LTable]bool{}, jsonNull: &lua.LUserData{Metatable: lua.LNil}}
	L := m.takeStack()
	m.shared = L.G

	text := m.newLibrary(m.stringLibrary())
	m.stringMeta = m.newLibrary(nil)
	m.stringMeta.RawSetString("__index", text)
	realStringMeta := m.newLibrary(stringArithmetic())
	realStringMeta.RawSetString("__index", text)
	L.SetMetatable(lua.LString(""), realStringMeta)

	// gopher-lua's own error would copy the key, however long, unseen by the meter.
	noFields := m.newLibrary(library{"__index": func(L *lua.LState) int {
		return fail(L, "attempt to index a %s value", L.Get(1).Type())
	}})
	for _, example := range []lua.LValue{lua.LNil, lua.LTrue, lua.LNumber(0), goFunction(nil), m.jsonNull} {
		L.SetMetatable(example, noFields)
	}

	m.globals = m.newLibrary(m.baseLibrary())
	m.globals.RawSetString("_G", m.globals)
	m.globals.RawSetString("_VERSION", lua.LString("Lua 5.1"))
	m.globals.RawSetString("string", text)
	m.globals.RawSetString("table", m.newLibrary(m.tableLibrary()))
	m.globals.RawSetString("math", m.mathTable())
	m.globals.RawSetString("bit", m.newLibrary(bitLibrary()))
	m.globals.RawSetString("cjson", m.jsonTable())
	m.globals.RawSetString("redis", m.redisTable())
	m.globals.RawSetString("cmsgpack", m.missingLibrary("cmsgpack"))
	m.globals.RawSetString("struct", m.missingLibrary("struct"))
	m.globals.Metatable = m.newLibrary(library{"__index": func(L *lua.LState) int {
		return fail(L, "Script attempted to access nonexistent global variable '%.1000s'", checkText(L, 2))
	}})

	m.names = m.newLibrary(m.operators())
	m.globals.ForEach(m.names.RawSet)
	m.names.Metatable = m.globals.Metatable
	guard := m.newLibrary(library{"__newindex": func(L *lua.LState) int { return fail(L, readOnlyMessage) }})
	guard.RawSetString("__index", m.names)
	m.environment = m.newLibrary(nil)
	m.environment.Metatable = guard

	m.idleStacks = append(m.idleStacks, L)
	return m
}

// newLibrary returns a table that scripts cannot change. The names are sorted so
// that pairs visits them in the same order on every machine.
func (m *machine) newLibrary(functions library) *lua.LTable {
	table := &lua.LTable{Metatable: lua.LNil}
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		table.RawSetString(name, goFunction(functions[name]))
	}
	m.readOnly[table] = true
	return table
}

// missingLibrary stands for a library that Redis has and we do not.
func (m *machine) missingLibrary(name string) *lua.LTable {
	table := m.newLibrary(nil)
	table.Metatable = m.newLibrary(library{"__index": func(L *lua.LState) int {
		return fail(L, "shardkv does not have the %s library; use cjson", name)
	}})
	return table
}

func goFunction(f lua.LGFunction) *lua.LFunction { return &lua.LFunction{IsG: true, GFunction: f} }

// begin prepares the machine for a run.
func (m *machine) begin(ctx context.Context, host Host, keys, args []string) {
	m.meter = meter{ctx: ctx, host: host, started: time.Now(), reserved: freeBytes}
	m.pcallDepth = 0
	m.resp = reply.RESP2
	m.seed(0)
	m.setGlobal("KEYS", m.stringList(keys))
	m.setGlobal("ARGV", m.stringList(args))
}

// load returns a script as a function that uses this machine's globals.
func (m *machine) load(s *Script) *lua.LFunction {
	return &lua.LFunction{Proto: s.code, Env: m.environment}
}

// release returns the machine to the pool, unless its stacks may hold on to much memory.
func (m *machine) release() {
	const longRun = 100_000
	if m.used > freeBytes || m.steps > longRun {
		return
	}
	m.meter = meter{}
	m.setGlobal("KEYS", lua.LNil)
	m.setGlobal("ARGV", lua.LNil)
	machines.Put(m)
}

func (m *machine) setGlobal(name string, value lua.LValue) {
	m.globals.RawSetString(name, value)
	m.names.RawSetString(name, value)
}

func (m *machine) stringList(texts []string) *lua.LTable {
	list := m.newTable(len(texts))
	for i, text := range texts {
		m.charge(len(text))
		m.setItem(list, i+1, m.newString(text))
	}
	return list
}

// takeStack returns an empty Lua stack.
func (m *machine) takeStack() *lua.LState {
	if last := len(m.idleStacks) - 1; last >= 0 {
		L := m.idleStacks[last]
		m.idleStacks = slices.Delete(m.idleStacks, last, last+1)
		return L
	}
	L := lua.NewState(lua.Options{
		SkipOpenLibs:        true,
		CallStackSize:       MaxCallDepth,
		MinimizeStackMemory: true,
		RegistrySize:        128,
		RegistryGrowStep:    1024,
		RegistryMaxSize:     4 * maxResults,
	})
	if m.shared != nil {
		L.G = m.shared
	}
	L.SetContext(&stepCounter{context.Background(), &m.meter})
	L.Panic = func(L *lua.LState) { panic(&failure{value: L.Get(-1), line: currentLine(L)}) }
	return L
}

// A failure is a Lua error. Unlike a stop, a script can catch it.
type failure struct {
	value lua.LValue
	line  int
}

// protect calls a function, and returns either its results or its error.
//
// The call gets a stack of its own, which is abandoned after an error. On a shared
// stack, gopher-lua's errors cut the callers' closures off from their variables,
// and its own PCall would catch our stops.
func (m *machine) protect(function lua.LValue, args ...lua.LValue) (results []lua.LValue, failed *failure) {
	if m.pcallDepth > MaxPcallDepth {
		stopAt(MaxPcallDepth, "nested pcalls")
	}
	m.pcallDepth++
	defer func() {
		m.pcallDepth--
		switch cause := recover().(type) {
		case nil:
		case *failure:
			failed = cause
			if text, ok := failed.value.(lua.LString); ok {
				m.charge(stringBytes + len(text))
			}
		default:
			panic(cause)
		}
	}()
	L := m.takeStack()
	L.Push(function)
	L.Call(push(L, args...), lua.MultRet)
	results = arguments(L, 1)
	L.SetTop(0)
	m.idleStacks = append(m.idleStacks, L)
	return results, nil
}

// currentLine returns the line of the script that is running, or that called the
// Go function that is running.
func currentLine(L *lua.LState) int {
	for level := range 3 {
		if line := lineAt(L, level); line > 0 {
			return line
		}
	}
	return 1
}

// lineAt returns the line of the call that is level steps up the stack. The result
// is not positive if there is no Lua function there.
func lineAt(L *lua.LState, level int) int {
	frame, ok := L.GetStack(level)
	if !ok {
		return 0
	}
	if _, err := L.GetInfo("l", frame, lua.LNil); err != nil {
		return 0
	}
	return frame.CurrentLine
}

// position returns the start of an error's message, such as "user_script:3: ".
func position(L *lua.LState, level int) string {
	if line := lineAt(L, level); line > 0 {
		return fmt.Sprintf("%s:%d: ", chunkName, line)
	}
	return ""
}

// raise throws a Lua error. It never returns, and has a result only so that a
// library function can end with "return raise(...)".
func raise(L *lua.LState, value lua.LValue) int {
	L.Error(value, 0)
	return 0
}

// fail raises a message that starts with the caller's position.
func fail(L *lua.LState, format string, args ...any) int {
	return raise(L, lua.LString(position(L, 1)+fmt.Sprintf(format, args...)))
}

// push puts a library function's results on the stack, and returns their number.
func push(L *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

// arguments returns the values on the stack, starting at position first.
func arguments(L *lua.LState, first int) []lua.LValue {
	values := make([]lua.LValue, max(0, L.GetTop()-first+1))
	for i := range values {
		values[i] = L.Get(first + i)
	}
	return values
}

// apply calls a function, and returns its first result.
func apply(L *lua.LState, function lua.LValue, args ...lua.LValue) lua.LValue {
	L.Push(function)
	L.Call(push(L, args...), 1)
	result := L.Get(-1)
	L.Pop(1)
	return result
}

// oneLine makes text safe for a status or an error. Redis holds those as C strings,
// which end at a zero byte.
func oneLine(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ")
}
