package datafile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

const jsonSpace = " \t\r\n"

// An Encoder writes keys and values as JSON. Its zero value is ready.
type Encoder struct {
	buffer  bytes.Buffer
	encoder *json.Encoder
}

// Line returns a line of JSON Lines, without its end, that Rows reads back exactly.
func (e *Encoder) Line(key, value string) string { return e.LineUntil(key, value, time.Time{}) }

// LineUntil is Line for a key with a deadline. The zero Time is none.
func (e *Encoder) LineUntil(key, value string, deadline time.Time) string {
	e.buffer.Reset()
	e.member("{", keyName, key)
	e.member(", ", valueName, value)
	if !deadline.IsZero() {
		e.member(", ", expiresName, FormatDeadline(deadline))
	}
	e.buffer.WriteByte('}')
	return e.buffer.String()
}

// FormatDeadline returns a deadline in the form of RFC 3339, to the nanosecond.
func FormatDeadline(deadline time.Time) string { return deadline.UTC().Format(time.RFC3339Nano) }

func (e *Encoder) member(before, name, text string) {
	if !utf8.ValidString(text) {
		name, text = name+base64Suffix, base64.StdEncoding.EncodeToString([]byte(text))
	}
	e.buffer.WriteString(before + `"` + name + `": `)
	e.quote(text)
}

// object returns a table's row as an object of strings, in the columns' order.
func (e *Encoder) object(names, fields []string) string {
	e.buffer.Reset()
	before := byte('{')
	for i, name := range names {
		e.buffer.WriteByte(before)
		e.quote(name)
		e.buffer.WriteByte(':')
		e.quote(fields[i])
		before = ','
	}
	e.buffer.WriteByte('}')
	return e.buffer.String()
}

func (e *Encoder) quote(text string) {
	if e.encoder == nil {
		e.encoder = json.NewEncoder(&e.buffer)
		e.encoder.SetEscapeHTML(false)
	}
	_ = e.encoder.Encode(text) // A string always encodes.
	e.buffer.Truncate(e.buffer.Len() - len("\n"))
}

// parseObject returns an object's members in order. Decoding into a map would
// lose the order, and hide a name that occurs twice.
func parseObject(object string) (members []member, err error) {
	if err := checkObject(object); err != nil {
		return nil, err
	}
	for rest := object[1:]; strings.TrimLeft(rest, jsonSpace) != "}" && rest != ""; {
		var name, value string
		name, rest = cutJSON(rest)
		value, rest = cutJSON(rest)
		if name, err = Unquote(name); err != nil {
			return nil, err
		}
		members = append(members, newMember(name, value))
		if len(members) > maxColumns {
			return nil, fmt.Errorf("the object is over the limit of %d members; split it", maxColumns)
		}
	}
	return members, nil
}

func checkObject(text string) error {
	switch {
	case strings.HasPrefix(text, "["):
		return errors.New("this is a JSON array; put one object on each line, as in: jq -c '.[]' FILE")
	case !strings.HasPrefix(text, "{"):
		return fmt.Errorf("%.40q is not a JSON object; delete the line, or give --format csv if the file is a table", text)
	case !json.Valid([]byte(text)):
		return fmt.Errorf("this is not valid JSON (%w); put one whole object on each line, or give --format json if the file is one object of keys and values", json.Unmarshal([]byte(text), &struct{}{}))
	}
	return nil
}

// Parts cuts valid JSON into an array's elements, or into an object's names and
// values in turn. It copies nothing. It reports whether the text opens with the given bracket.
func Parts(text string, bracket byte) (iter.Seq[string], bool) {
	text = strings.Trim(text, jsonSpace)
	return func(yield func(string) bool) {
		for rest := text[1:]; rest != ""; {
			var part string
			if part, rest = cutJSON(rest); part == "" || !yield(part) {
				return
			}
		}
	}, text[0] == bracket
}

// cutJSON cuts valid JSON at the colon, comma or bracket that ends its first value.
func cutJSON(text string) (value, rest string) {
	depth, inString := 0, false
	for i := 0; ; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case depth == 0 && (c == ':' || c == ',' || c == '}' || c == ']'):
			return strings.Trim(text[:i], jsonSpace), text[i+1:]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}

// Unquote returns the text of a valid JSON string.
func Unquote(quoted string) (text string, err error) {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1], nil
	}
	if err := json.Unmarshal([]byte(quoted), &text); err != nil || !strings.ContainsRune(text, utf8.RuneError) {
		return text, err
	}
	if escape := loneSurrogate(quoted); escape != "" {
		return "", fmt.Errorf("%s is half of a surrogate pair, and stands for no character; complete it, or put the bytes in value_base64", escape)
	}
	return text, nil
}

// loneSurrogate returns the first escape in a valid JSON string for which
// encoding/json would put U+FFFD.
func loneSurrogate(quoted string) string {
	const size = len(`\u0000`)
	unitAt := func(i int) rune {
		if !strings.HasPrefix(quoted[i:], `\u`) {
			return 0
		}
		unit, _ := strconv.ParseUint(quoted[i+2:i+size], 16, 16)
		return rune(unit)
	}
	for i := 0; i < len(quoted); i++ {
		switch {
		case quoted[i] != '\\':
		case !utf16.IsSurrogate(unitAt(i)):
			i++
		case utf16.DecodeRune(unitAt(i), unitAt(i+size)) == utf8.RuneError:
			return quoted[i : i+size]
		default:
			i += 2*size - 1
		}
	}
	return ""
}
