// This file has Lua's string library. Its patterns are matched in pattern.go.

package script

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (m *machine) stringLibrary() library {
	return library{
		"len":     func(L *lua.LState) int { return push(L, lua.LNumber(len(checkText(L, 1)))) },
		"sub":     m.stringSub,
		"byte":    m.stringByte,
		"char":    m.stringChar,
		"rep":     m.stringRep,
		"format":  m.stringFormat,
		"lower":   m.transform(func(b []byte) { shiftLetters(b, 'A', 'a') }),
		"upper":   m.transform(func(b []byte) { shiftLetters(b, 'a', 'A') }),
		"reverse": m.transform(slices.Reverse[[]byte]),
		"find":    m.stringFind,
		"match":   m.stringMatch,
		"gmatch":  m.stringGmatch,
		"gsub":    m.stringGsub,
	}
}

// absolute turns a position that counts from the end into one that counts from 1.
func absolute(text string, position int) int {
	if position < 0 {
		return max(0, len(text)+position+1)
	}
	return position
}

// substring takes Lua's positions, which start at 1 and include the last.
func substring(text string, first, last int) string {
	first, last = max(absolute(text, first), 1), min(absolute(text, last), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func (m *machine) stringSub(L *lua.LState) int {
	return push(L, m.newString(substring(checkText(L, 1), checkInt(L, 2), optionalInt(L, 3, -1))))
}

func (m *machine) stringByte(L *lua.LState) int {
	first := optionalInt(L, 2, 1)
	text := substring(checkText(L, 1), first, optionalInt(L, 3, first))
	if len(text) >= maxResults {
		return fail(L, "stack overflow (string slice too long)")
	}
	m.step(len(text))
	for i := range len(text) {
		L.Push(lua.LNumber(text[i]))
	}
	return len(text)
}

func (m *machine) stringChar(L *lua.LState) int {
	m.charge(L.GetTop())
	text := make([]byte, L.GetTop())
	for i := range text {
		code := checkInt(L, i+1)
		if code < 0 || code > 255 {
			L.ArgError(i+1, "invalid value")
		}
		text[i] = byte(code)
	}
	return push(L, m.newString(string(text)))
}

func (m *machine) stringRep(L *lua.LState) int {
	text, count := checkText(L, 1), max(0, checkInt(L, 2))
	m.charge(len(text) * count)
	return push(L, m.newString(strings.Repeat(text, count)))
}

// transform returns a function that changes a copy of its argument.
func (m *machine) transform(change func([]byte)) lua.LGFunction {
	return func(L *lua.LState) int {
		text := checkText(L, 1)
		m.charge(2 * len(text))
		b := []byte(text)
		change(b)
		return push(L, m.newString(string(b)))
	}
}

// shiftLetters changes the case of ASCII letters only, since a string may be any bytes.
func shiftLetters(text []byte, from, to byte) {
	for i, c := range text {
		if from <= c && c < from+26 {
			text[i] = c - from + to
		}
	}
}

// searchStart returns the offset at which find and match begin.
func searchStart(L *lua.LState, text string) int {
	return min(max(absolute(text, optionalInt(L, 3, 1))-1, 0), len(text))
}

func (m *machine) stringFind(L *lua.LState) int {
	p := m.newMatcher(L)
	from := searchStart(L, p.text)
	if lua.LVAsBool(L.Get(4)) || !strings.ContainsAny(p.pattern, "^$*+?.([%-") {
		start, found := m.findPlain(p.text, p.pattern, from)
		if !found {
			return push(L, lua.LNil)
		}
		return push(L, lua.LNumber(start+1), lua.LNumber(start+len(p.pattern)))
	}
	p.cutAnchor()
	if !p.search(from) {
		return push(L, lua.LNil)
	}
	push(L, lua.LNumber(p.start+1), lua.LNumber(p.end))
	if len(p.captures) == 0 {
		return 2
	}
	return 2 + push(L, p.results()...)
}

// findPlain is strings.Index with a meter. At worst that function takes the product
// of the two lengths, and it cannot be interrupted.
func (m *machine) findPlain(text, wanted string, from int) (start int, found bool) {
	if wanted == "" {
		return from, true
	}
	for start = from; ; start++ {
		skip := strings.IndexByte(text[start:], wanted[0])
		if skip < 0 {
			m.step((len(text) - start) / itemsPerStep)
			return 0, false
		}
		m.step(1 + (skip+len(wanted))/itemsPerStep)
		start += skip
		if strings.HasPrefix(text[start:], wanted) {
			return start, true
		}
	}
}

func (m *machine) stringMatch(L *lua.LState) int {
	p := m.newMatcher(L)
	p.cutAnchor()
	if !p.search(searchStart(L, p.text)) {
		return push(L, lua.LNil)
	}
	return push(L, p.results()...)
}

func (m *machine) stringGmatch(L *lua.LState) int {
	m.charge(2 * closureBytes)
	text, pattern := checkText(L, 1), checkText(L, 2)
	from := 0
	return push(L, goFunction(func(L *lua.LState) int {
		p := matcher{meter: &m.meter, L: L, text: text, pattern: pattern}
		if !p.search(from) {
			return 0
		}
		from = p.resumeAt()
		return push(L, p.results()...)
	}))
}

func (m *machine) stringGsub(L *lua.LState) int {
	p := m.newMatcher(L)
	p.cutAnchor()
	L.CheckTypes(3, lua.LTString, lua.LTNumber, lua.LTTable, lua.LTFunction)
	limit := optionalInt(L, 4, len(p.text)+1)
	var b strings.Builder
	count, copied := 0, 0
	for from := 0; count < limit && p.search(from); from = p.resumeAt() {
		m.write(&b, p.text[copied:p.start])
		m.writeReplacement(&b, p, L.Get(3))
		copied = p.end
		count++
		if p.anchored {
			break
		}
	}
	m.write(&b, p.text[copied:])
	return push(L, m.newString(b.String()), lua.LNumber(count))
}

// writeReplacement writes what gsub puts in place of the latest match.
func (m *machine) writeReplacement(b *strings.Builder, p *matcher, replacement lua.LValue) {
	var value lua.LValue
	switch replacement.(type) {
	case *lua.LTable:
		value = p.L.GetTable(replacement, p.result(0))
	case *lua.LFunction:
		value = apply(p.L, replacement, p.results()...)
	default:
		m.writeTemplate(b, p, describe(replacement))
		return
	}
	text, ok := toText(value)
	if lua.LVIsFalse(value) {
		text = p.text[p.start:p.end]
	} else if !ok {
		fail(p.L, "invalid replacement value (a %s)", value.Type())
	}
	m.write(b, text)
}

// writeTemplate expands %0 to the match, and %1 to %9 to its captures.
func (m *machine) writeTemplate(b *strings.Builder, p *matcher, template string) {
	for {
		plain, rest, found := strings.Cut(template, "%")
		m.write(b, plain)
		switch {
		case !found:
			return
		case rest == "":
			m.write(b, "\x00") // Lua reads the end of its C string here.
			return
		case rest[0] == '0':
			m.write(b, p.text[p.start:p.end])
		case isDigit(rest[0]):
			m.write(b, describe(p.result(int(rest[0]-'1'))))
		default:
			m.write(b, rest[:1])
		}
		template = rest[1:]
	}
}
