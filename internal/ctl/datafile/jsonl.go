package datafile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// base64Suffix marks a key or a value that is not UTF-8, and so cannot be a JSON string.
const base64Suffix = "_base64"

// objects reads the rows of a JSON Lines file. The first object's members are its columns.
type objects struct {
	lines   *lines
	options Options
	columns
}

func openObjects(text *lines, options Options) (*objects, error) {
	if options.HeaderLine != 0 {
		return nil, errorAt(options.HeaderLine, "JSON Lines has no header; leave out --header-line, or give --format csv")
	}
	return &objects{lines: text, options: options}, nil
}

func (o *objects) next() (Row, error) {
	if _, err := o.lines.skipWhile(line.isBlank); err != nil {
		return Row{}, err
	}
	l, _ := o.lines.next()
	if err := checkNotGuessed(o.lines, l); err != nil {
		return Row{}, err
	}
	// Files that were joined may each have brought a byte-order mark.
	row, err := o.parse(strings.Trim(strings.TrimPrefix(l.text, "\ufeff"), jsonSpace))
	if err != nil {
		return Row{}, errorAt(l.number, "%v", err)
	}
	row.Line = l.number
	return row, nil
}

// checkNotGuessed refuses the line from which Windows-1252 was inferred.
func checkNotGuessed(text *lines, l line) error {
	if l.number == text.decoder.guessedAt() {
		return errorAt(l.number, "this is not UTF-8, as JSON must be; give --encoding windows-1252 if it is that, or put such bytes in value_base64")
	}
	return nil
}

func (o *objects) parse(object string) (row Row, err error) {
	members, err := parseObject(object)
	if err != nil {
		return row, err
	}
	if o.names == nil {
		if err := o.choose(members); err != nil {
			return row, err
		}
	}
	key, err := pick(members, o.names[o.key])
	if err != nil {
		return row, err
	}
	if !strings.ContainsAny(key.json[:1], `"-0123456789`) {
		return row, fmt.Errorf("the key is %.40s; make it a string or a number, or choose another member with --key", key.json)
	}
	if row.Expires, err = deadlineAmong(members); err != nil {
		return row, err
	}
	if row.Key, err = key.text(); err != nil || o.value == none {
		row.Value = object
		return row, err
	}
	if guessed := o.options.Value == "" && o.names[o.value] != valueName; guessed && len(members) > len(o.names) {
		return row, errors.New("this object has more members than the first, and they would be lost; say which is the value with --value")
	}
	value, err := pick(members, o.names[o.value])
	if err == nil {
		row.Value, err = value.text()
	}
	return row, err
}

// deadlineAmong returns the zero Time if the object has no deadline.
func deadlineAmong(members []member) (deadline time.Time, err error) {
	if !slices.ContainsFunc(members, func(m member) bool { return m.name == expiresName }) {
		return deadline, nil
	}
	m, err := pick(members, expiresName)
	if err != nil {
		return deadline, err
	}
	text, err := m.text()
	if err != nil {
		return deadline, err
	}
	return parseDeadline(text, m.json)
}

func (o *objects) choose(members []member) (err error) {
	if len(members) < 2 && o.options.Key == "" {
		return errors.New(`the object needs a key and a value, as in {"key": "a", "value": "b"}`)
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	if o.columns, err = chooseColumns(names, o.options); err != nil {
		return err
	}
	o.options.Note("JSON Lines: " + o.choice())
	if o.options.Format == "" && o.options.Key == "" && names[o.key] != keyName {
		o.options.Note("if the file is one object whose names are the keys, give --format json")
	}
	return nil
}

func pick(members []member, name string) (found member, err error) {
	for _, m := range members {
		if m.name != name {
			continue
		}
		if found.json != "" {
			return found, fmt.Errorf("the object has %.40q twice; delete one", name)
		}
		found = m
	}
	if found.json == "" {
		return found, fmt.Errorf("the object has no %.40q; add it, or delete the line", name)
	}
	return found, nil
}

// A member is one name in an object, and its value as it was written.
type member struct {
	name, json string
	inBase64   bool
}

func newMember(name, json string) member {
	m := member{name: name, json: json}
	if name != keyName && name != valueName {
		m.name = plainName(name)
	}
	if m.name == keyName+base64Suffix || m.name == valueName+base64Suffix {
		m.name, m.inBase64 = strings.CutSuffix(m.name, base64Suffix)
	}
	return m
}

// text returns what a string stands for, and any other value as it was written.
func (m member) text() (string, error) {
	if m.json[0] != '"' && !m.inBase64 {
		return m.json, nil
	}
	if !m.inBase64 {
		return Unquote(m.json)
	}
	var encoded *string
	if json.Unmarshal([]byte(m.json), &encoded) == nil && encoded != nil {
		if decoded, err := base64.StdEncoding.DecodeString(*encoded); err == nil {
			return string(decoded), nil
		}
	}
	return "", fmt.Errorf("%s%s is not base64; use the standard alphabet, with padding", m.name, base64Suffix)
}
