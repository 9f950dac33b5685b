// This file has the functions that rewrite.go puts in place of Lua's operators. Every
// table is made by newTable and grows through store, so that the meter sees it.

package script

import (
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	setName     = "(set)"
	tableName   = "(table)"
	concatName  = "(concat)"
	closureName = "(closure)"
	moduloName  = "(modulo)"
	boundName   = "(bound)"

	// The letters in a constructor's layout.
	itemField  = 'i'
	keyedField = 'k'

	readOnlyMessage = "Attempt to modify a readonly table"
)

func init() {
	// Below this index, t[n] = v fills an array with n slots. Larger numbers, such as
	// timestamps, become ordinary keys. gopher-lua has only this global setting.
	lua.MaxArrayIndex = MaxArrayLength + 1
}

func (m *machine) operators() library {
	return library{
		setName:    m.set,
		tableName:  m.construct,
		concatName: m.concat,
		moduloName: arithmetic("__mod", modulo),
		closureName: func(L *lua.LState) int {
			m.charge(closureBytes * (1 + len(L.CheckFunction(1).Upvalues)))
			return 1
		},
		boundName: func(L *lua.LState) int {
			n, ok := toNumber(L.Get(1))
			if !ok {
				return fail(L, "'for' value must be a number")
			}
			return push(L, lua.LNumber(n))
		},
	}
}

// newTable returns a table with room for some items.
func (m *machine) newTable(items int) *lua.LTable {
	m.charge(tableBytes)
	// Given a size of 0, gopher-lua makes room for 32 entries at the first write.
	// CreateTable does not use its receiver.
	const mostItems = 64
	return new(lua.LState).CreateTable(min(max(items, 1), mostItems), 1)
}

// record returns a table with one field, such as {ok = "OK"}.
func (m *machine) record(name string, value lua.LValue) *lua.LTable {
	table := m.newTable(0)
	m.store(table, lua.LString(name), value)
	return table
}

func (m *machine) setItem(table *lua.LTable, i int, value lua.LValue) {
	m.store(table, lua.LNumber(i), value)
}

// store writes to a table that is known to be writable, under a valid key.
func (m *machine) store(table *lua.LTable, key, value lua.LValue) {
	m.step(1)
	if table.RawGet(key) == lua.LNil {
		if value == lua.LNil {
			return
		}
		m.charge(growth(table, key))
	}
	if n, ok := value.(lua.LNumber); ok {
		// gopher-lua allocates numbers in blocks. A copy lets the block be collected.
		value = n
	}
	table.RawSet(key, value)
}

// growth returns the bytes that a new key adds to a table.
func growth(table *lua.LTable, key lua.LValue) int {
	n, ok := key.(lua.LNumber)
	if !ok || n < 1 || n > MaxArrayLength+1 || n != lua.LNumber(int(n)) {
		return entryBytes
	}
	index := int(n)
	appending := index == 1 || table.RawGetInt(index-1) != lua.LNil
	switch {
	case index > MaxArrayLength && appending:
		// The # operator would not count this item.
		stopAt(MaxArrayLength, "items in a list")
	case index > MaxArrayLength:
		return entryBytes
	case !appending:
		return slotBytes * max(1, index-table.Len())
	}
	return slotBytes
}

// checkKey returns key, if a table can have it.
func checkKey(L *lua.LState, key lua.LValue) lua.LValue {
	if key == lua.LNil {
		fail(L, "table index is nil")
	}
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		fail(L, "table index is NaN")
	}
	return key
}

// checkWritable returns a library function's first argument, a table that it may change.
func (m *machine) checkWritable(L *lua.LState) *lua.LTable {
	table := L.CheckTable(1)
	if m.readOnly[table] {
		raise(L, lua.LString(readOnlyMessage))
	}
	return table
}

// metamethod returns the field of a table's metatable, or nil.
func metamethod(value lua.LValue, name string) lua.LValue {
	if table, ok := value.(*lua.LTable); ok {
		if meta, ok := table.Metatable.(*lua.LTable); ok {
			return meta.RawGetString(name)
		}
	}
	return lua.LNil
}

// set is "target[key] = value".
func (m *machine) set(L *lua.LState) int {
	target, key, value := L.Get(1), L.Get(2), L.Get(3)
	for range lua.MaxTableGetLoop {
		table, ok := target.(*lua.LTable)
		if !ok {
			return fail(L, "attempt to index a %s value", target.Type())
		}
		if m.readOnly[table] {
			return fail(L, readOnlyMessage)
		}
		target = metamethod(table, "__newindex")
		if target == lua.LNil || table.RawGet(key) != lua.LNil {
			m.store(table, checkKey(L, key), value)
			return 0
		}
		if target.Type() == lua.LTFunction {
			apply(L, target, table, key, value)
			return 0
		}
	}
	return fail(L, "loop in settable")
}

// construct builds a table from a layout, a list of keys and values, and last items.
func (m *machine) construct(L *lua.LState) int {
	layout, list := L.CheckString(1), L.CheckTable(2)
	table := m.newTable(strings.Count(layout, string(itemField)) + L.GetTop() - 2)
	next, items := 1, 0
	for _, field := range layout {
		if field == keyedField {
			m.store(table, checkKey(L, list.RawGetInt(next)), list.RawGetInt(next+1))
			next += 2
			continue
		}
		items++
		m.setItem(table, items, list.RawGetInt(next))
		next++
	}
	for i := 3; i <= L.GetTop(); i++ {
		items++
		m.setItem(table, items, L.Get(i))
	}
	return push(L, table)
}

// concat is "a .. b .. c". It works from the right, joining as many strings and
// numbers as it can at once.
func (m *machine) concat(L *lua.LState) int {
	for top := L.GetTop(); top > 1; top = L.GetTop() {
		first := top + 1
		for first > 1 && lua.LVCanConvToString(L.Get(first-1)) {
			first--
		}
		if first < top {
			L.Replace(first, m.join(L, first))
		} else {
			first = top - 1
			L.Replace(first, applyMetamethod(L, "__concat", "concatenate", L.Get(first), L.Get(top)))
		}
		L.SetTop(first)
	}
	return 1
}

// join concatenates the strings and numbers on the stack, starting at position first.
func (m *machine) join(L *lua.LState, first int) lua.LValue {
	parts := make([]string, 0, 8)
	for i := first; i <= L.GetTop(); i++ {
		text := checkText(L, i)
		m.charge(len(text))
		parts = append(parts, text)
	}
	return m.newString(strings.Join(parts, ""))
}

// applyMetamethod lets either operand of an operator give its result.
func applyMetamethod(L *lua.LState, name, verb string, a, b lua.LValue) lua.LValue {
	method := metamethod(a, name)
	if method == lua.LNil {
		method = metamethod(b, name)
	}
	if method == lua.LNil {
		culprit := a
		if lua.LVCanConvToString(a) && !lua.LVCanConvToString(b) {
			culprit = b
		}
		fail(L, "attempt to %s a %s value", verb, culprit.Type())
	}
	return apply(L, method, a, b)
}

// stringArithmetic returns the metamethods that make "010" + 1 equal to 11. Without
// them, gopher-lua would convert the string by Go's rules, and answer 9.
func stringArithmetic() library {
	return library{
		"__add": arithmetic("__add", func(a, b float64) float64 { return a + b }),
		"__sub": arithmetic("__sub", func(a, b float64) float64 { return a - b }),
		"__mul": arithmetic("__mul", func(a, b float64) float64 { return a * b }),
		"__div": arithmetic("__div", func(a, b float64) float64 { return a / b }),
		"__pow": arithmetic("__pow", math.Pow),
		"__unm": unary(func(a float64) float64 { return -a }),
	}
}

func arithmetic(name string, operation func(a, b float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		a, aIsNumber := toNumber(L.Get(1))
		b, bIsNumber := toNumber(L.Get(2))
		if aIsNumber && bIsNumber {
			return push(L, lua.LNumber(operation(a, b)))
		}
		return push(L, applyMetamethod(L, name, "perform arithmetic on", L.Get(1), L.Get(2)))
	}
}

// modulo is Lua 5.1's formula. The conversion stops Go from fusing the last two
// operations into one, which would round differently.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }
