// This file has string.format. Lua hands each directive to C's printf, and we hand it
// to Go's, correcting for the places where the two differ.

package script

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// A directive is one part of a format, such as "%-8.3f".
type directive struct {
	flags     string
	width     int
	precision int // negative if there is none
	verb      byte
}

func (m *machine) stringFormat(L *lua.LState) int {
	format := checkText(L, 1)
	var b strings.Builder
	for argument := 2; ; {
		plain, rest, found := strings.Cut(format, "%")
		m.write(&b, plain)
		if !found {
			return push(L, m.newString(b.String()))
		}
		if strings.HasPrefix(rest, "%") {
			m.write(&b, "%")
			format = rest[1:]
			continue
		}
		var d directive
		d, format = cutDirective(L, rest)
		if d.verb == 'q' {
			m.writeQuoted(&b, checkText(L, argument), &luaEscapes)
		} else {
			m.write(&b, d.apply(L, argument))
		}
		argument++
	}
}

func cutDirective(L *lua.LState, format string) (d directive, rest string) {
	const allFlags = "-+ #0"
	rest = strings.TrimLeft(format, allFlags)
	d.flags = format[:len(format)-len(rest)]
	if len(d.flags) > len(allFlags) {
		fail(L, "invalid format (repeated flags)")
	}
	d.width, rest = cutTwoDigits(rest)
	d.precision = -1
	if strings.HasPrefix(rest, ".") {
		d.precision, rest = cutTwoDigits(rest[1:])
	}
	if rest == "" {
		fail(L, "invalid option '%%' to 'format'")
	}
	if isDigit(rest[0]) {
		fail(L, "invalid format (width or precision too long)")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func cutTwoDigits(text string) (n int, rest string) {
	for range 2 {
		if text != "" && isDigit(text[0]) {
			n, text = 10*n+int(text[0]-'0'), text[1:]
		}
	}
	return n, text
}

// apply formats argument i.
func (d directive) apply(L *lua.LState, i int) string {
	switch d.verb {
	case 's':
		text := checkText(L, i)
		if d.precision >= 0 {
			text = text[:min(d.precision, len(text))]
		}
		return d.pad(text)
	case 'c':
		return d.pad(string([]byte{byte(checkInt(L, i))}))
	case 'd', 'i':
		return fmt.Sprintf(d.inGo('d'), truncate(checkNumber(L, i)))
	case 'u':
		return fmt.Sprintf(d.inGo('d'), unsigned(checkNumber(L, i)))
	case 'o', 'x', 'X':
		return fmt.Sprintf(d.inGo(d.verb), unsigned(checkNumber(L, i)))
	case 'e', 'E', 'f', 'g', 'G':
		n := checkNumber(L, i)
		if !isFinite(n) {
			return d.pad(formatNumber(n, luaDigits))
		}
		if d.precision < 0 {
			d.precision = 6
		}
		return fmt.Sprintf(d.inGo(d.verb), n)
	}
	fail(L, "invalid option '%%%c' to 'format'", d.verb)
	return ""
}

func unsigned(n float64) uint64 {
	if n >= 1<<63 && n < 1<<64 {
		return uint64(n)
	}
	return uint64(truncate(n))
}

// inGo spells the directive for package fmt.
func (d directive) inGo(verb byte) string {
	format := "%" + d.flags
	if d.width > 0 {
		format += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		format += "." + strconv.Itoa(d.precision)
	}
	return format + string(rune(verb))
}

// pad counts bytes, where package fmt would count Unicode characters.
func (d directive) pad(text string) string {
	padding := strings.Repeat(" ", max(0, d.width-len(text)))
	if strings.Contains(d.flags, "-") {
		return text + padding
	}
	return padding + text
}

// An escapes table gives the spelling of each byte that is special inside quotes.
type escapes [256]string

var luaEscapes = escapes{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

func (m *machine) writeQuoted(b *strings.Builder, text string, table *escapes) {
	m.write(b, `"`)
	copied := 0
	for i := range len(text) {
		if escape := table[text[i]]; escape != "" {
			m.write(b, text[copied:i])
			m.write(b, escape)
			copied = i + 1
		}
	}
	m.write(b, text[copied:])
	m.write(b, `"`)
}
