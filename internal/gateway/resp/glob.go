package resp

import "strings"

// A glob is a pattern of Redis's: * and ?, classes such as [a-c] and [^ab], and
// a backslash before a byte that stands for itself. It works on bytes, and every
// text is a pattern.
type glob []globPart

// A globPart is a star, or matches one byte of a set.
type globPart struct {
	star bool
	set  byteSet
}

type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c/64]&(1<<(c%64)) != 0 }

func (s *byteSet) add(from, to byte) {
	for c := int(min(from, to)); c <= int(max(from, to)); c++ {
		s[c/64] |= 1 << (c % 64)
	}
}

func (s byteSet) inverse() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// compileGlob also returns the text with which every match starts.
func compileGlob(pattern string) (g glob, prefix string) {
	var literal []byte
	for pattern != "" {
		var part globPart
		c := pattern[0]
		pattern = pattern[1:]
		switch c {
		case '*':
			part.star = true
		case '?':
			part.set = byteSet{}.inverse()
		case '[':
			part.set, pattern = compileClass(pattern)
		default:
			if c == '\\' && pattern != "" {
				c = pattern[0]
				pattern = pattern[1:]
			}
			part.set.add(c, c)
			if len(literal) == len(g) {
				literal = append(literal, c)
			}
		}
		g = append(g, part)
	}
	return g, string(literal)
}

// compileClass reads what follows a "[". The pattern's end closes a class too.
func compileClass(text string) (set byteSet, rest string) {
	text, negated := strings.CutPrefix(text, "^")
	for text != "" && text[0] != ']' {
		from, to, width := text[0], text[0], 1
		if from == '\\' && len(text) >= 2 {
			from = text[1]
			to = text[1]
			width = 2
		} else if len(text) >= 3 && text[1] == '-' {
			to = text[2]
			width = 3
		}
		set.add(from, to)
		text = text[width:]
	}
	if negated {
		set = set.inverse()
	}
	return set, strings.TrimPrefix(text, "]")
}

// matches goes back only to the latest star, so no pattern takes exponential time.
func (g glob) matches(key string) bool {
	part, at := 0, 0
	afterStar, starEnd := -1, 0
	for at < len(key) {
		switch {
		case part < len(g) && g[part].star:
			part++
			afterStar = part
			starEnd = at
		case part < len(g) && g[part].set.has(key[at]):
			part = part + 1
			at = at + 1
		case afterStar >= 0:
			starEnd++
			part = afterStar
			at = starEnd
		default:
			return false
		}
	}
	for part < len(g) && g[part].star {
		part++
	}
	return part == len(g)
}
