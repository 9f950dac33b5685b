package repl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// blanks separate words. Other white space may be part of a key.
const blanks = " \t"

// Split cuts a line into words. Only a word that starts with a quote is
// quoted, so don't is plain text. Double quotes take Go's escapes, and single
// quotes take none.
func Split(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeft(line, blanks)
		if line == "" {
			return words, nil
		}
		word, rest, err := cutWord(line)
		if err != nil {
			return nil, err
		}
		words, line = append(words, word), rest
	}
}

// Fields cuts a line into words, and takes quotes for plain text.
func Fields(line string) []string {
	return strings.FieldsFunc(line, isBlank)
}

func isBlank(r rune) bool {
	return strings.ContainsRune(blanks, r)
}

func cutWord(line string) (word, rest string, err error) {
	switch line[0] {
	case '"':
		word, rest, err = cutDoubleQuoted(line[1:])
	case '\'':
		word, rest, err = cutSingleQuoted(line[1:])
	default:
		word, rest = cutPlain(line)
	}
	if err == nil && rest != "" && !isBlank(rune(rest[0])) {
		err = errors.New(`text follows a closing quote; put a space there, or quote the whole word, as in "\"a\"b"`)
	}
	return word, rest, err
}

func cutPlain(line string) (word, rest string) {
	if end := strings.IndexAny(line, blanks); end >= 0 {
		return line[:end], line[end:]
	}
	return line, ""
}

func cutSingleQuoted(text string) (word, rest string, err error) {
	word, rest, closed := strings.Cut(text, "'")
	if !closed {
		return "", "", errors.New(`a ' is never closed; close it, or put the word in double quotes, as in "'tis"`)
	}
	return word, rest, nil
}

// cutDoubleQuoted decodes one escape at a time, because strconv.Unquote would
// replace the bytes that are not UTF-8.
func cutDoubleQuoted(text string) (word, rest string, err error) {
	var decoded strings.Builder
	for {
		stop := strings.IndexAny(text, `"\`)
		if stop < 0 {
			return "", "", errors.New(`a " is never closed; close it, or put the word in single quotes, as in '"a'`)
		}
		decoded.WriteString(text[:stop])
		if text[stop] == '"' {
			return decoded.String(), text[stop+1:], nil
		}
		char, isRune, tail, err := strconv.UnquoteChar(text[stop:], '"')
		switch {
		case err != nil:
			return "", "", fmt.Errorf(`%.2s does not start a valid escape; write \\ for a backslash, or use single quotes`, text[stop:])
		case isRune:
			decoded.WriteRune(char)
		default:
			decoded.WriteByte(byte(char))
		}
		text = tail
	}
}
