// This file turns Redis's replies into Lua values, and a script's result into a reply.

package script

import (
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"shardkv/internal/gateway/reply"
)

// toLua converts a command's reply, in the protocol that redis.setresp has chosen.
func (m *machine) toLua(v reply.Value) lua.LValue {
	m.charge(len(v.Text))
	switch v.Kind {
	case reply.IntegerKind:
		return lua.LNumber(v.Number)
	case reply.StatusKind:
		return m.record("ok", lua.LString(v.Text))
	case reply.ErrorKind:
		table := m.errorTable(v.Text)
		m.store(table, lua.LString("ignore_error_stats_update"), lua.LTrue)
		return table
	case reply.NullKind, reply.NullArrayKind:
		if m.resp == reply.RESP3 {
			return lua.LNil
		}
		return lua.LFalse
	case reply.ArrayKind, reply.MapKind:
		table := m.newTable(len(v.Items))
		if v.Kind == reply.MapKind && m.resp == reply.RESP3 {
			for i := 0; i+1 < len(v.Items); i += 2 {
				m.store(table, m.toLua(v.Items[i]), m.toLua(v.Items[i+1]))
			}
			return m.record("map", table)
		}
		for i, item := range v.Items {
			m.setItem(table, i+1, m.toLua(item))
		}
		return table
	}
	// Only scripts make the other kinds, so this is a bulk string.
	return m.newString(v.Text)
}

// errorTable returns {err = text}. A text of one word is given the code ERR.
func (m *machine) errorTable(text string) *lua.LTable {
	if !strings.Contains(text, " ") {
		m.charge(len(text))
		text = "ERR " + text
	}
	return m.record("err", lua.LString(strings.TrimRight(text, "\r\n")))
}

// toReply converts a script's result. A table that appears twice is charged twice,
// since the reply will hold two copies.
func (m *machine) toReply(value lua.LValue, depth int) reply.Value {
	if depth > MaxNesting {
		stopAt(MaxNesting, "nested tables in a reply")
	}
	m.step(1)
	m.charge(replyBytes)
	switch value := value.(type) {
	case lua.LString:
		m.charge(len(value))
		return reply.Bulk(string(value))
	case lua.LNumber:
		return reply.Integer(truncate(float64(value)))
	case lua.LBool:
		result := reply.OneIf(bool(value))
		if m.resp == reply.RESP3 {
			result.Kind = reply.BooleanKind
		} else if !value {
			return reply.Null()
		}
		return result
	case *lua.LTable:
		return m.tableToReply(value, depth+1)
	}
	return reply.Null()
}

// tableToReply looks for the special fields in the same order as Redis.
func (m *machine) tableToReply(table *lua.LTable, depth int) reply.Value {
	if text, ok := m.textField(table, "err"); ok {
		return errorLine(text)
	}
	if text, ok := m.textField(table, "ok"); ok {
		return reply.Status(oneLine(text))
	}
	if n, ok := table.RawGetString("double").(lua.LNumber); ok {
		return reply.Value{Kind: reply.DoubleKind, Text: formatNumber(float64(n), exactDigits)}
	}
	if text, ok := m.textField(table, "big_number"); ok {
		return reply.Value{Kind: reply.BigNumberKind, Text: oneLine(text)}
	}
	if verbatim, ok := table.RawGetString("verbatim_string").(*lua.LTable); ok {
		format, hasFormat := m.textField(verbatim, "format")
		text, hasText := m.textField(verbatim, "string")
		if hasFormat && hasText {
			return reply.Value{Kind: reply.VerbatimKind, Text: (format + "   ")[:3] + ":" + text}
		}
	}
	var items []reply.Value
	if entries, ok := table.RawGetString("map").(*lua.LTable); ok {
		for key, value := range m.entries(entries) {
			items = append(items, m.toReply(key, depth), m.toReply(value, depth))
		}
		return reply.Map(items...)
	}
	if members, ok := table.RawGetString("set").(*lua.LTable); ok {
		for key := range m.entries(members) {
			items = append(items, m.toReply(key, depth))
		}
		return reply.Value{Kind: reply.SetKind, Items: items}
	}
	length := 0
	for table.RawGetInt(length+1) != lua.LNil {
		length++
	}
	// The slice is charged now, since a table that contains itself never fills it.
	m.charge(length * replyBytes / 2)
	items = make([]reply.Value, length)
	for i := range items {
		items[i] = m.toReply(table.RawGetInt(i+1), depth)
	}
	return reply.Array(items...)
}

// textField returns a field that is a string, and charges for a copy of it.
func (m *machine) textField(table *lua.LTable, name string) (string, bool) {
	text, ok := table.RawGetString(name).(lua.LString)
	m.charge(len(text))
	return string(text), ok
}

// errorReply reports an error that the script did not catch.
func (m *machine) errorReply(failed *failure, sha string) reply.Value {
	text := "ERR unknown error"
	if table, ok := failed.value.(*lua.LTable); !ok {
		text = "ERR " + describe(failed.value)
	} else if message, ok := toText(table.RawGetString("err")); ok {
		text = message
	}
	m.charge(2 * len(text))
	return errorLine(fmt.Sprintf("%s script: %s, on @%s:%d.", oneLine(text), sha, chunkName, failed.line))
}

// errorLine does not use reply.Error, which would change tabs and invalid UTF-8.
func errorLine(text string) reply.Value {
	return reply.Value{Kind: reply.ErrorKind, Text: oneLine(strings.TrimRight(text, "\r\n"))}
}
