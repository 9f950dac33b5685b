// This file has Lua's table library.

package script

import (
	"sort"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) tableLibrary() library {
	return library{
		"concat": m.tableConcat,
		"insert": m.tableInsert,
		"remove": m.tableRemove,
		"sort":   m.tableSort,
		"maxn":   m.tableMaxN,
		"getn":   func(L *lua.LState) int { return push(L, lua.LNumber(L.CheckTable(1).Len())) },
	}
}

func (m *machine) tableConcat(L *lua.LState) int {
	table, separator := L.CheckTable(1), ""
	if L.Get(2) != lua.LNil {
		separator = checkText(L, 2)
	}
	first, last := optionalInt(L, 3, 1), optionalInt(L, 4, table.Len())
	var b strings.Builder
	for i := first; i <= last; i++ {
		item := table.RawGet(lua.LNumber(i))
		text, ok := toText(item)
		if !ok {
			return fail(L, "invalid value (%s) at index %d in table for 'concat'", item.Type(), i)
		}
		if i > first {
			m.write(&b, separator)
		}
		m.write(&b, text)
	}
	return push(L, m.newString(b.String()))
}

func (m *machine) tableInsert(L *lua.LState) int {
	table := m.checkWritable(L)
	end := table.Len() + 1
	switch L.GetTop() {
	case 2:
		m.setItem(table, end, L.Get(2))
	case 3:
		place := checkInt(L, 2)
		for i := end; i > place; i-- {
			m.setItem(table, i, table.RawGet(lua.LNumber(i-1)))
		}
		m.setItem(table, place, L.Get(3))
	default:
		return fail(L, "wrong number of arguments to 'insert'")
	}
	return 0
}

func (m *machine) tableRemove(L *lua.LState) int {
	table := m.checkWritable(L)
	length := table.Len()
	place := optionalInt(L, 2, length)
	if place < 1 || place > length {
		return 0
	}
	m.step((length - place) / itemsPerStep)
	return push(L, table.Remove(place))
}

func (m *machine) tableSort(L *lua.LState) int {
	table := m.checkWritable(L)
	less := L.LessThan
	if L.Get(2) != lua.LNil {
		function := L.CheckFunction(2)
		less = func(a, b lua.LValue) bool { return lua.LVAsBool(apply(L, function, a, b)) }
	}
	// We sort a copy, because the script's function might change the table.
	length := table.Len()
	m.charge(length * slotBytes / 2)
	items := make([]lua.LValue, length)
	for i := range items {
		items[i] = table.RawGetInt(i + 1)
	}
	sort.Slice(items, func(i, j int) bool {
		m.step(1)
		return less(items[i], items[j])
	})
	for i, item := range items {
		m.setItem(table, i+1, item)
	}
	return 0
}

func (m *machine) tableMaxN(L *lua.LState) int {
	var largest lua.LNumber
	for key := range m.entries(L.CheckTable(1)) {
		if n, ok := key.(lua.LNumber); ok {
			largest = max(largest, n)
		}
	}
	return push(L, largest)
}
