// This file matches Lua's patterns, by backtracking. A short pattern can take
// exponential time, so every attempt is counted by the meter. Recursion grows with
// the pattern and never with the text.

package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const maxCaptures = 32

// A capture is the part of the text inside a pair of parentheses.
type capture struct{ start, end int }

// Special values of capture.end.
const (
	stillOpen    = -1
	positionOnly = -2 // "()" captures a position.
)

// A matcher looks for a pattern in a text. Its positions are offsets from 0.
type matcher struct {
	*meter
	L        *lua.LState
	text     string
	pattern  string
	anchored bool

	// These describe the latest match.
	start, end int
	captures   []capture
}

// newMatcher takes the text and the pattern from a function's first two arguments.
func (m *machine) newMatcher(L *lua.LState) *matcher {
	return &matcher{meter: &m.meter, L: L, text: checkText(L, 1), pattern: checkText(L, 2)}
}

// cutAnchor gives a leading ^ its meaning, which it has everywhere but in gmatch.
func (p *matcher) cutAnchor() { p.pattern, p.anchored = strings.CutPrefix(p.pattern, "^") }

// search finds the first match that starts at from or later.
func (p *matcher) search(from int) bool {
	for p.start = from; p.start <= len(p.text); p.start++ {
		p.captures = p.captures[:0]
		if p.match(p.start, p.pattern, 0) {
			return true
		}
		if p.anchored {
			break
		}
	}
	return false
}

// resumeAt returns where to look for the next match. An empty match must not repeat.
func (p *matcher) resumeAt() int { return max(p.end, p.start+1) }

// match reports whether pattern matches at position i, and if so it sets p.end.
func (p *matcher) match(i int, pattern string, depth int) bool {
	if depth > MaxNesting {
		stopAt(MaxNesting, "repetitions in a pattern")
	}
	p.step(1)
	for pattern != "" {
		var ok bool
		p.step(1)
		switch {
		case pattern[0] == '(':
			return p.openCapture(i, pattern[1:], depth+1)
		case pattern[0] == ')':
			return p.closeCapture(i, pattern[1:], depth+1)
		case pattern == "$":
			ok, pattern = i == len(p.text), ""
		case strings.HasPrefix(pattern, "%b"):
			i, ok = p.balanced(i, pattern[2:])
			pattern = pattern[len("%bxy"):]
		case strings.HasPrefix(pattern, "%f"):
			pattern, ok = p.frontier(i, pattern[2:])
		case len(pattern) > 1 && pattern[0] == '%' && isDigit(pattern[1]):
			i, ok = p.backReference(i, int(pattern[1])-'1')
			pattern = pattern[2:]
		default:
			class, rest := p.cutClass(pattern)
			if rest != "" && strings.IndexByte("*+?-", rest[0]) >= 0 {
				return p.repetition(i, class, rest[0], rest[1:], depth+1)
			}
			ok = p.accepts(class, i)
			i, pattern = i+1, rest
		}
		if !ok {
			return false
		}
	}
	p.end = i
	return true
}

// repetition matches a class several times, and then the rest of the pattern.
func (p *matcher) repetition(i int, class string, kind byte, rest string, depth int) bool {
	if kind == '-' {
		for ; !p.match(i, rest, depth); i++ {
			if !p.accepts(class, i) {
				return false
			}
		}
		return true
	}
	least, most := 0, len(p.text)
	switch kind {
	case '+':
		least = 1
	case '?':
		most = 1
	}
	count := 0
	for count < most && p.accepts(class, i+count) {
		count++
	}
	for ; count >= least; count-- {
		if p.match(i+count, rest, depth) {
			return true
		}
	}
	return false
}

func (p *matcher) openCapture(i int, rest string, depth int) bool {
	count := len(p.captures)
	if count == maxCaptures {
		fail(p.L, "too many captures")
	}
	opened := capture{i, stillOpen}
	if strings.HasPrefix(rest, ")") {
		opened.end, rest = positionOnly, rest[1:]
	}
	p.captures = append(p.captures, opened)
	if p.match(i, rest, depth) {
		return true
	}
	p.captures = p.captures[:count]
	return false
}

func (p *matcher) closeCapture(i int, rest string, depth int) bool {
	n := len(p.captures) - 1
	for n >= 0 && p.captures[n].end != stillOpen {
		n--
	}
	if n < 0 {
		fail(p.L, "invalid pattern capture")
	}
	p.captures[n].end = i
	if p.match(i, rest, depth) {
		return true
	}
	p.captures[n].end = stillOpen
	return false
}

// balanced matches "%b()": an opening bracket, and all up to the one that closes it.
func (p *matcher) balanced(i int, brackets string) (end int, ok bool) {
	if len(brackets) < 2 {
		fail(p.L, "unbalanced pattern")
	}
	if i == len(p.text) || p.text[i] != brackets[0] {
		return 0, false
	}
	open := 1
	for end = i + 1; end < len(p.text) && open > 0; end++ {
		p.step(1)
		switch p.text[end] {
		case brackets[1]:
			open--
		case brackets[0]:
			open++
		}
	}
	return end, open == 0
}

// frontier matches "%f[set]": the place where the text enters the set. Lua sees a
// zero byte beyond each end of the text.
func (p *matcher) frontier(i int, pattern string) (rest string, ok bool) {
	if !strings.HasPrefix(pattern, "[") {
		fail(p.L, "missing '[' after '%%f' in pattern")
	}
	set, rest := p.cutClass(pattern)
	var before, after byte
	if i > 0 {
		before = p.text[i-1]
	}
	if i < len(p.text) {
		after = p.text[i]
	}
	return rest, !inSet(set, before) && inSet(set, after)
}

// backReference matches "%1": the same text as an earlier capture.
func (p *matcher) backReference(i, n int) (end int, ok bool) {
	if n < 0 || n >= len(p.captures) || p.captures[n].end == stillOpen {
		fail(p.L, "invalid capture index")
	}
	if p.captures[n].end == positionOnly {
		return 0, false
	}
	earlier := p.text[p.captures[n].start:p.captures[n].end]
	p.step(len(earlier) / itemsPerStep)
	return i + len(earlier), strings.HasPrefix(p.text[i:], earlier)
}

// cutClass splits off the description of one byte, such as "a", "%d" or "[a-z]".
func (p *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		if len(pattern) == 1 {
			fail(p.L, "malformed pattern (ends with '%%')")
		}
		end = 2
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		// A set's first member may be a closing bracket.
		for first := end; end < len(pattern) && (end == first || pattern[end] != ']'); end++ {
			if pattern[end] == '%' {
				end++
			}
		}
		if end >= len(pattern) {
			fail(p.L, "malformed pattern (missing ']')")
		}
		end++
		p.step(end / itemsPerStep)
	}
	return pattern[:end], pattern[end:]
}

// accepts reports whether the text has a byte of the class at position i.
func (p *matcher) accepts(class string, i int) bool {
	p.step(1 + len(class)/itemsPerStep)
	if i >= len(p.text) {
		return false
	}
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(class[1], p.text[i])
	case '[':
		return inSet(class, p.text[i])
	}
	return class[0] == p.text[i]
}

func inSet(set string, c byte) bool {
	members, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for members != "" {
		var found bool
		switch {
		case len(members) >= 2 && members[0] == '%':
			found, members = inNamedClass(members[1], c), members[2:]
		case len(members) >= 3 && members[1] == '-':
			found, members = members[0] <= c && c <= members[2], members[3:]
		default:
			found, members = members[0] == c, members[1:]
		}
		if found {
			return !negated
		}
	}
	return negated
}

// inNamedClass tests a class such as %d. A capital letter names the opposite class.
func inNamedClass(name, c byte) bool {
	const lowerCaseBit = 'a' - 'A'
	var in bool
	switch name | lowerCaseBit {
	case 'a':
		in = isLower(c) || isUpper(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = isLower(c)
	case 'p':
		in = '!' <= c && c <= '~' && !inNamedClass('w', c)
	case 's':
		in = strings.IndexByte(spaces, c) >= 0
	case 'u':
		in = isUpper(c)
	case 'w':
		in = isLower(c) || isUpper(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || strings.IndexByte("abcdefABCDEF", c) >= 0
	case 'z':
		in = c == 0
	default:
		return name == c
	}
	return in != isUpper(name)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

// result returns capture n. In a pattern without captures, the whole match is the first.
func (p *matcher) result(n int) lua.LValue {
	if n == 0 && len(p.captures) == 0 {
		return lua.LString(p.text[p.start:p.end])
	}
	if n >= len(p.captures) {
		fail(p.L, "invalid capture index")
	}
	c := p.captures[n]
	switch c.end {
	case stillOpen:
		fail(p.L, "unfinished capture")
	case positionOnly:
		return lua.LNumber(c.start + 1)
	}
	return lua.LString(p.text[c.start:c.end])
}

func (p *matcher) results() []lua.LValue {
	values := make([]lua.LValue, max(1, len(p.captures)))
	for n := range values {
		values[n] = p.result(n)
	}
	return values
}
