package console

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape writes control characters, and bytes that are not UTF-8, as Go's
// escapes. Text in any script stays as it is.
func Escape(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if isControl(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		escaped.WriteString(char)
		text = text[size:]
	}
	return escaped.String()
}

// isControl also covers the characters that break or reorder a line.
func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
