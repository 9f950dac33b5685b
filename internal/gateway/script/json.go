// This file has the cjson library. Go's encoding/json does not fit: it changes bytes
// that are not UTF-8, and it allocates where the meter cannot see.

package script

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	lua "github.com/yuin/gopher-lua"
)

// maxJSONDepth is cjson's own limit. Passing it is an error that a script can catch.
const maxJSONDepth = 1000

// The letters that may follow a backslash, and the bytes for which they stand.
const (
	jsonEscapeLetters = `"\/bfnrt`
	jsonEscapedBytes  = "\"\\/\b\f\n\r\t"
)

var jsonEscapes = func() (table escapes) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table[0x7f] = `\u007f`
	for i, c := range jsonEscapedBytes {
		table[c] = `\` + jsonEscapeLetters[i:i+1]
	}
	return table
}()

func (m *machine) jsonTable() *lua.LTable {
	table := m.newLibrary(library{"encode": m.jsonEncode, "decode": m.jsonDecode})
	table.RawSetString("null", m.jsonNull)
	return table
}

func checkOneArgument(L *lua.LState) {
	if L.GetTop() != 1 {
		L.ArgError(1, "expected 1 argument")
	}
}

func (m *machine) jsonEncode(L *lua.LState) int {
	checkOneArgument(L)
	var b strings.Builder
	m.writeJSON(L, &b, L.Get(1), 1)
	return push(L, m.newString(b.String()))
}

func (m *machine) writeJSON(L *lua.LState, b *strings.Builder, value lua.LValue, depth int) {
	switch value := value.(type) {
	case lua.LString:
		m.writeQuoted(b, string(value), &jsonEscapes)
	case lua.LNumber:
		if !isFinite(float64(value)) {
			fail(L, "Cannot serialise number: must not be NaN or Inf")
		}
		m.write(b, describe(value))
	case lua.LBool:
		m.write(b, value.String())
	case *lua.LNilType, *lua.LUserData:
		m.write(b, "null")
	case *lua.LTable:
		if depth > maxJSONDepth {
			fail(L, "Cannot serialise, excessive nesting (%d)", depth)
		}
		m.writeJSONTable(L, b, value, depth+1)
	default:
		fail(L, "Cannot serialise %s: type not supported", value.Type())
	}
}

func (m *machine) writeJSONTable(L *lua.LState, b *strings.Builder, table *lua.LTable, depth int) {
	separator := ""
	if length := m.jsonArrayLength(L, table); length > 0 {
		m.write(b, "[")
		for i := range length {
			m.write(b, separator)
			m.writeJSON(L, b, table.RawGetInt(i+1), depth)
			separator = ","
		}
		m.write(b, "]")
		return
	}
	m.write(b, "{")
	for key, value := range m.entries(table) {
		name, ok := toText(key)
		if !ok {
			fail(L, "Cannot serialise %s: table key must be a number or string", key.Type())
		}
		m.write(b, separator)
		m.writeQuoted(b, name, &jsonEscapes)
		m.write(b, ":")
		m.writeJSON(L, b, value, depth)
		separator = ","
	}
	m.write(b, "}")
}

// jsonArrayLength returns 0 for a table that must be written as an object.
func (m *machine) jsonArrayLength(L *lua.LState, table *lua.LTable) int {
	var length, count float64
	for key := range m.entries(table) {
		n, ok := key.(lua.LNumber)
		if !ok || n < 1 || float64(n) != math.Floor(float64(n)) {
			return 0
		}
		length = max(length, float64(n))
		count++
	}
	// cjson fills gaps with null, unless a long array would be mostly gaps.
	if length > 10 && length > 2*count {
		fail(L, "Cannot serialise table: excessively sparse array")
	}
	return int(length)
}

// A jsonParser reads one token ahead. The tokens have cjson's names, which appear in
// its errors.
type jsonParser struct {
	*machine
	L    *lua.LState
	text string
	next int // the offset of the first byte that has not been read

	token      string
	tokenStart int
	tokenValue lua.LValue // nil unless the token is a whole value
}

const (
	objectBegin  = "T_OBJ_BEGIN"
	objectEnd    = "T_OBJ_END"
	arrayBegin   = "T_ARR_BEGIN"
	arrayEnd     = "T_ARR_END"
	colonToken   = "T_COLON"
	commaToken   = "T_COMMA"
	stringToken  = "T_STRING"
	endToken     = "T_END"
	invalidToken = "invalid token"
)

var jsonPunctuation = [256]string{
	'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colonToken, ',': commaToken,
}

func (m *machine) jsonDecode(L *lua.LState) int {
	checkOneArgument(L)
	p := jsonParser{machine: m, L: L, text: checkText(L, 1)}
	// The strings in the result cannot be longer than the text.
	m.charge(len(p.text))
	p.advance()
	value := p.value(1)
	p.expect(endToken, "the end")
	return push(L, value)
}

func (p *jsonParser) unexpected(wanted string) {
	fail(p.L, "Expected %s but found %s at character %d", wanted, p.token, p.tokenStart+1)
}

func (p *jsonParser) expect(token, wanted string) {
	if p.token != token {
		p.unexpected(wanted)
	}
	p.advance()
}

func (p *jsonParser) value(depth int) lua.LValue {
	opening, value := p.token, p.tokenValue
	if value != nil {
		p.advance()
		return value
	}
	if opening != arrayBegin && opening != objectBegin {
		p.unexpected("value")
	}
	if depth > maxJSONDepth {
		fail(p.L, "Found too many nested data structures (%d) at character %d", depth, p.next)
	}
	closing, wanted := arrayEnd, "comma or array end"
	if opening == objectBegin {
		closing, wanted = objectEnd, "comma or object end"
	}
	table := p.newTable(0)
	p.advance()
	for count := 1; p.token != closing; count++ {
		if count > 1 {
			p.expect(commaToken, wanted)
		}
		var key lua.LValue = lua.LNumber(count)
		if opening == objectBegin {
			key = p.tokenValue
			p.expect(stringToken, "object key string")
			p.expect(colonToken, "colon")
		}
		p.store(table, key, p.value(depth+1))
	}
	p.advance()
	return table
}

// advance reads the next token.
func (p *jsonParser) advance() {
	rest := strings.TrimLeft(p.text[p.next:], " \t\r\n")
	p.tokenStart = len(p.text) - len(rest)
	p.next = p.tokenStart
	take := func(token string, length int, value lua.LValue) {
		p.token, p.tokenValue = token, value
		p.next += length
	}
	switch {
	case rest == "":
		take(endToken, 0, nil)
	case jsonPunctuation[rest[0]] != "":
		take(jsonPunctuation[rest[0]], 1, nil)
	case rest[0] == '"':
		p.readString()
	case strings.HasPrefix(rest, "true"):
		take("T_BOOLEAN", len("true"), lua.LTrue)
	case strings.HasPrefix(rest, "false"):
		take("T_BOOLEAN", len("false"), lua.LFalse)
	case strings.HasPrefix(rest, "null"):
		take("T_NULL", len("null"), p.jsonNull)
	default:
		// Like cjson, we accept whatever strtod does, such as 0x10 and inf.
		length := len(rest) - len(strings.TrimLeft(rest, "+-.0123456789abcdefABCDEFxXiInNtTyY"))
		n, ok := parseNumber(rest[:length])
		switch {
		case ok && rest[0] != '.':
			take("T_NUMBER", length, lua.LNumber(n))
		case rest[0] == '-' || rest[0] == '+':
			take("invalid number", 0, nil)
		default:
			take(invalidToken, 0, nil)
		}
	}
}

// readString reads a string token. If the string is invalid, the token says why.
func (p *jsonParser) readString() {
	var b strings.Builder
	invalid := func(why string) { p.token, p.tokenStart, p.tokenValue = why, p.next, nil }
	for p.next++; p.next < len(p.text) && p.text[p.next] != 0; {
		rest := p.text[p.next:]
		switch {
		case rest[0] == '"':
			p.next++
			p.token, p.tokenValue = stringToken, p.newString(b.String())
			return
		case rest[0] != '\\':
			length := strings.IndexAny(rest, "\"\\\x00")
			if length < 0 {
				length = len(rest)
			}
			b.WriteString(rest[:length])
			p.next += length
		case strings.HasPrefix(rest, `\u`):
			r, length := unicodeEscape(rest)
			if length == 0 {
				invalid("invalid unicode escape code")
				return
			}
			b.WriteRune(r)
			p.next += length
		case len(rest) > 1 && strings.IndexByte(jsonEscapeLetters, rest[1]) >= 0:
			b.WriteByte(jsonEscapedBytes[strings.IndexByte(jsonEscapeLetters, rest[1])])
			p.next += 2
		default:
			invalid("invalid escape code")
			return
		}
		p.step(1)
	}
	invalid("unexpected end of string")
}

// unicodeEscape reads \uXXXX, or two of them for a character beyond 16 bits. The
// length is 0 if the escape is invalid.
func unicodeEscape(text string) (r rune, length int) {
	const size = len(`\uXXXX`)
	unit := func(text string) (rune, bool) {
		if len(text) < size || !strings.HasPrefix(text, `\u`) {
			return 0, false
		}
		n, err := strconv.ParseUint(text[2:size], 16, 16)
		return rune(n), err == nil
	}
	first, ok := unit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, size
	}
	second, _ := unit(text[size:])
	if r = utf16.DecodeRune(first, second); r == unicode.ReplacementChar {
		return 0, 0
	}
	return r, 2 * size
}
