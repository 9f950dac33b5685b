package reply

import (
	"errors"
	"strconv"
	"strings"
)

var errMalformed = errors.New("the server's reply is malformed")

// Parse decodes the RESP3 with which a server answers a command on one key: a
// simple value, or an array of them.
func Parse(text string) (Value, error) {
	v, rest, ok := parseOne(text)
	for v.Kind == ArrayKind && ok && int64(len(v.Items)) < v.Number {
		var item Value
		item, rest, ok = parseOne(rest)
		ok = ok && item.Kind != ArrayKind
		v.Items = append(v.Items, item)
	}
	if !ok || rest != "" {
		return Value{}, errMalformed
	}
	return v, nil
}

// parseOne leaves an array's length in Number, and its items in rest.
func parseOne(text string) (v Value, rest string, ok bool) {
	line, rest, ok := strings.Cut(text, "\r\n")
	if !ok || line == "" {
		return v, "", false
	}
	v.Kind = Kind(line[0])
	switch v.Kind {
	case StatusKind, ErrorKind, NullKind:
		v.Text = line[1:]
		return v, rest, true
	case IntegerKind, ArrayKind:
		var err error
		v.Number, err = strconv.ParseInt(line[1:], 10, 64)
		return v, rest, err == nil
	case BulkKind:
		size, err := strconv.Atoi(line[1:])
		if err != nil || size < 0 || size > len(rest) {
			return v, "", false
		}
		v.Text = rest[:size]
		rest, ok = strings.CutPrefix(rest[size:], "\r\n")
		return v, rest, ok
	}
	return v, "", false
}
