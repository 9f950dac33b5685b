package resp

import (
	"strconv"
	"strings"
)

const (
	spaces        = " \t\r\n\v\f"
	errUnbalanced = refusal("Protocol error: unbalanced quotes in request")
)

// splitInline splits a typed line by Redis's rules. A quote may open in the
// middle of a word, and must close at its end.
func splitInline(line string) (words []string, err error) {
	for {
		if line = strings.TrimLeft(line, spaces); line == "" {
			return words, nil
		}
		end := strings.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(words, strings.Clone(line)), nil
		}
		// A copy, or a stored key would keep its whole line alive.
		word, quoted := strings.Clone(line[:end]), ""
		if line = line[end:]; line[0] == '"' || line[0] == '\'' {
			if quoted, line, err = unquote(line[1:], line[0]); err != nil {
				return nil, err
			}
		}
		words = append(words, word+quoted)
	}
}

// unquote reads up to the closing quote, and returns what follows that too.
func unquote(text string, quote byte) (word, rest string, err error) {
	var b strings.Builder
	for text != "" {
		c, width := text[0], 1
		switch {
		case c == quote && (len(text) == 1 || strings.IndexByte(spaces, text[1]) >= 0):
			return b.String(), text[1:], nil
		case c == quote:
			return "", "", errUnbalanced
		case quote == '\'' && strings.HasPrefix(text, `\'`):
			c, width = '\'', 2
		case quote == '"' && c == '\\' && len(text) > 1:
			c, width = unescape(text)
		}
		b.WriteByte(c)
		text = text[width:]
	}
	return "", "", errUnbalanced
}

// unescape decodes the escape that text starts with.
func unescape(text string) (c byte, width int) {
	if text[1] == 'x' && len(text) >= 4 {
		if n, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
