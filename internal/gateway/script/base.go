// This file has Lua's global functions. Those that load code, print, or reach into
// the interpreter are left out on purpose.

package script

import (
	"iter"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// maxResults is Lua's limit on the values that unpack and string.byte return.
const maxResults = 8000

func (m *machine) baseLibrary() library {
	next, nextItem := goFunction(baseNext), goFunction(baseNextItem)
	return library{
		"assert":       m.baseAssert,
		"error":        m.baseError,
		"pcall":        m.basePcall,
		"xpcall":       m.baseXpcall,
		"select":       baseSelect,
		"unpack":       m.baseUnpack,
		"tonumber":     baseToNumber,
		"tostring":     m.baseToString,
		"getmetatable": m.baseGetMetatable,
		"setmetatable": m.baseSetMetatable,
		"next":         baseNext,
		"pairs":        func(L *lua.LState) int { return push(L, next, L.CheckTable(1), lua.LNil) },
		"ipairs":       func(L *lua.LState) int { return push(L, nextItem, L.CheckTable(1), lua.LNumber(0)) },
		"type":         func(L *lua.LState) int { return push(L, lua.LString(L.CheckAny(1).Type().String())) },
		"rawequal":     func(L *lua.LState) int { return push(L, lua.LBool(L.CheckAny(1) == L.CheckAny(2))) },
		"rawget":       func(L *lua.LState) int { return push(L, L.CheckTable(1).RawGet(L.CheckAny(2))) },
		"rawset": func(L *lua.LState) int {
			m.store(m.checkWritable(L), checkKey(L, L.Get(2)), L.CheckAny(3))
			return push(L, L.Get(1))
		},
	}
}

func (m *machine) baseAssert(L *lua.LState) int {
	switch {
	case lua.LVAsBool(L.CheckAny(1)):
		return L.GetTop()
	case L.Get(2) == lua.LNil:
		return fail(L, "assertion failed!")
	}
	return m.raiseText(L, 1, checkText(L, 2))
}

func (m *machine) baseError(L *lua.LState) int {
	level := optionalInt(L, 2, 1)
	if text, ok := toText(L.Get(1)); ok && level > 0 {
		return m.raiseText(L, level, text)
	}
	return raise(L, L.Get(1))
}

// raiseText raises the script's own message, which may be long, after a position.
func (m *machine) raiseText(L *lua.LState, level int, text string) int {
	m.charge(len(text))
	return raise(L, lua.LString(position(L, level)+text))
}

func (m *machine) basePcall(L *lua.LState) int {
	results, failed := m.protect(L.CheckAny(1), arguments(L, 2)...)
	if failed == nil {
		return push(L, lua.LTrue) + push(L, results...)
	}
	// Redis's errors were strings before 7.0, and its pcall still returns them so.
	if table, ok := failed.value.(*lua.LTable); ok {
		if text := table.RawGetString("err"); lua.LVCanConvToString(text) {
			return push(L, lua.LFalse, text)
		}
	}
	return push(L, lua.LFalse, failed.value)
}

func (m *machine) baseXpcall(L *lua.LState) int {
	handler := L.CheckAny(2)
	results, failed := m.protect(L.Get(1))
	if failed == nil {
		return push(L, lua.LTrue) + push(L, results...)
	}
	results, failed = m.protect(handler, failed.value)
	if failed != nil {
		return push(L, lua.LFalse, lua.LString("error in error handling"))
	}
	return push(L, lua.LFalse, append(results, lua.LNil)[0])
}

func baseSelect(L *lua.LState) int {
	count := L.GetTop() - 1
	if L.Get(1) == lua.LString("#") {
		return push(L, lua.LNumber(count))
	}
	first := checkInt(L, 1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		L.ArgError(1, "index out of range")
	}
	// The results are already at the top of the stack.
	return max(0, count-first+1)
}

func (m *machine) baseUnpack(L *lua.LState) int {
	table := L.CheckTable(1)
	first, last := optionalInt(L, 2, 1), optionalInt(L, 3, table.Len())
	count := max(0, last-first+1)
	if count >= maxResults {
		return fail(L, "too many results to unpack")
	}
	m.step(count)
	for i := first; i <= last; i++ {
		L.Push(table.RawGet(lua.LNumber(i)))
	}
	return count
}

func baseToNumber(L *lua.LState) int {
	base := optionalInt(L, 2, 10)
	if base == 10 {
		if n, ok := toNumber(L.CheckAny(1)); ok {
			return push(L, lua.LNumber(n))
		}
		return push(L, lua.LNil)
	}
	if base < 2 || base > 36 {
		L.ArgError(2, "base out of range")
	}
	digits := strings.Trim(checkText(L, 1), spaces)
	if len(digits) > maxNumberBytes {
		return push(L, lua.LNil)
	}
	if base == 16 {
		digits = strings.TrimPrefix(strings.ToLower(digits), "0x")
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return push(L, lua.LNumber(n))
	}
	return push(L, lua.LNil)
}

func (m *machine) baseToString(L *lua.LState) int {
	value := L.CheckAny(1)
	if method := metamethod(value, "__tostring"); method != lua.LNil {
		return push(L, apply(L, method, value))
	}
	return push(L, m.newString(describe(value)))
}

// describe is tostring without metamethods.
func describe(value lua.LValue) string {
	if text, ok := toText(value); ok {
		return text
	}
	if value.Type() == lua.LTUserData {
		return "userdata: (nil)" // The only userdata is cjson.null.
	}
	return value.String()
}

func (m *machine) baseGetMetatable(L *lua.LState) int {
	switch value := L.CheckAny(1).(type) {
	case lua.LString:
		return push(L, m.stringMeta)
	case *lua.LTable:
		return push(L, L.GetMetatable(value))
	}
	return push(L, lua.LNil)
}

func (m *machine) baseSetMetatable(L *lua.LState) int {
	table := m.checkWritable(L)
	L.CheckTypes(2, lua.LTNil, lua.LTTable)
	if metamethod(table, "__metatable") != lua.LNil {
		return fail(L, "cannot change a protected metatable")
	}
	table.Metatable = L.Get(2)
	return push(L, table)
}

func baseNext(L *lua.LState) int {
	key, value := L.CheckTable(1).Next(L.Get(2))
	if key == lua.LNil {
		return push(L, lua.LNil)
	}
	return push(L, key, value)
}

// baseNextItem is the function that ipairs returns.
func baseNextItem(L *lua.LState) int {
	i := checkInt(L, 2) + 1
	value := L.CheckTable(1).RawGetInt(i)
	if value == lua.LNil {
		return 0
	}
	return push(L, lua.LNumber(i), value)
}

// entries visits a table as pairs does: first the list, then the other keys in the
// order in which they were added.
func (m *machine) entries(table *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := table.Next(lua.LNil); key != lua.LNil; key, value = table.Next(key) {
			m.step(1)
			if !yield(key, value) {
				return
			}
		}
	}
}
