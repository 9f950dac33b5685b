package datafile

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// pairs reads a file that is one JSON object, such as {"apple": "red", "plum": "blue"}.
type pairs struct {
	rest string // valid JSON, from the next member's name to the closing brace
	line int    // where rest begins
}

// mayBePairs reports whether a .json file starts with an object, and no flag
// says that it has rows and columns.
func mayBePairs(first line, options Options) bool {
	hasColumns := options.Format != "" || options.Key != "" || options.Value != "" || options.Delimiter != 0 || options.HeaderLine != 0
	return !hasColumns && options.extension() == ".json" && startsObject.MatchString(first.text)
}

// isJSONLines reports whether the next line is a whole object that is one row.
// It is so if it has a member named key, or if more lines follow.
func isJSONLines(text *lines) bool {
	first, _ := text.next()
	defer text.putBack(first)
	object := strings.Trim(first.text, jsonSpace)
	if !json.Valid([]byte(object)) {
		return false
	}
	_, err := text.skipWhile(line.isBlank)
	return !errors.Is(err, io.EOF) || hasKeyMember(object)
}

func hasKeyMember(object string) bool {
	members, _ := parseObject(object) // What is wrong with it is reported later.
	return slices.ContainsFunc(members, func(m member) bool { return m.name == keyName })
}

func openPairs(text *lines, options Options) (*pairs, error) {
	object, first, err := readObject(text)
	if err != nil {
		return nil, err
	}
	if options.Format == "" && hasKeyMember(object) {
		return nil, errorAt(first, `the object may be one row, since it has a member "key"; put it on one line, or give --format json if its names are the keys`)
	}
	options.Note("one JSON object: each member's name is a key (if the object is one row, give --format jsonl)")
	return &pairs{rest: object[1:], line: first}, nil
}

// readObject returns the rest of the file, if that is one valid JSON object, and its first line.
func readObject(text *lines) (object string, first int, err error) {
	var joined strings.Builder
	for {
		l, err := text.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = checkNotGuessed(text, l)
		}
		if err != nil {
			return "", 0, err
		}
		if first == 0 {
			first = l.number
		}
		if joined.Len()+len(l.text) > maxRowBytes {
			return "", 0, errorAt(first, "the object is over the limit of %d MiB; make it JSON Lines, as in: jq -c 'to_entries[]' FILE", maxRowBytes>>20)
		}
		joined.WriteString(l.text)
		joined.WriteByte('\n')
	}

	object = strings.Trim(joined.String(), jsonSpace)
	if !strings.HasPrefix(object, "{") {
		return "", 0, errorAt(first, "%v", checkObject(object))
	}
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(object), &struct{}{})); bad {
		at := first + strings.Count(object[:syntax.Offset-1], "\n")
		return "", 0, errorAt(at, "this is not valid JSON (%v); the file must be one object, or have one on each line", syntax)
	}
	return object, first, nil
}

func (p *pairs) next() (row Row, err error) {
	p.advanceTo(strings.TrimLeft(p.rest, jsonSpace))
	if p.rest == "" || p.rest == "}" {
		return row, io.EOF
	}
	row.Line = p.line
	name, rest := cutJSON(p.rest)
	value, rest := cutJSON(rest)
	p.advanceTo(rest)

	row.Key, err = Unquote(name)
	if err == nil {
		row.Value, err = member{json: value}.text()
	}
	if err != nil {
		return Row{}, errorAt(row.Line, "%v", err)
	}
	return row, nil
}

// advanceTo drops the text before rest, and counts its lines.
func (p *pairs) advanceTo(rest string) {
	dropped := p.rest[:len(p.rest)-len(rest)]
	p.line += strings.Count(dropped, "\n")
	p.rest = rest
}
