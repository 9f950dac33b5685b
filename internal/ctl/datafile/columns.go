package datafile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	keyName   = "key"
	valueName = "value"
	// none is no column. As the value's, it means the whole row.
	none = -1
)

// columns are those of a table, or the members of the first JSON object.
type columns struct {
	names      []string
	key, value int
}

// chooseColumns takes the columns that were asked for, or else those named key
// and value. Failing those, the key is the first, and the value is the other of
// two, or the whole row.
func chooseColumns(names []string, options Options) (c columns, err error) {
	c.names = names
	if c.key, err = c.find(options.Key, keyName); err != nil {
		return c, err
	}
	if c.value, err = c.find(options.Value, valueName); err != nil {
		return c, err
	}
	if len(names) < 2 && options.Key == "" {
		return c, fmt.Errorf("there is only the column %s; add one for the values, or give --delimiter if there are more", c.list())
	}
	if c.key == c.value && options.Key == "" {
		c.key = none
	} else if c.key == c.value && options.Value == "" {
		c.value = none
	}
	if c.key == none {
		c.key = 0
		if c.value == 0 {
			c.key = 1
		}
	}
	if c.value == none && len(names) == 2 {
		c.value = 1 - c.key
	}
	return c, nil
}

// find returns the column that was asked for, or the one with the usual name.
func (c columns) find(asked, usual string) (int, error) {
	name := plainName(cmp.Or(asked, usual))
	i := slices.Index(c.names, name)
	if i != none && slices.Contains(c.names[i+1:], name) {
		return none, fmt.Errorf("two columns are named %.40q; rename one, or give --%s a column's number", name, usual)
	}
	if i != none || asked == "" {
		return i, nil
	}
	if n, err := strconv.Atoi(asked); err == nil && n >= 1 && n <= len(c.names) {
		return n - 1, nil
	}
	return none, fmt.Errorf("there is no column %.40q; give --%s one of %s", asked, usual, c.list())
}

func (c columns) list() string {
	const most = 20
	var quoted []string
	for _, name := range c.names[:min(most, len(c.names))] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(c.names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

func (c columns) choice() string {
	value := "the whole row, as a JSON object"
	if c.value != none {
		value = fmt.Sprintf("column %.40q", c.names[c.value])
	}
	return fmt.Sprintf("the key is column %.40q, and the value is %s", c.names[c.key], value)
}

// plainName is the same for every case and spacing of a column's name.
func plainName(name string) string {
	name = strings.TrimSpace(name)
	if len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' {
		name = name[1 : len(name)-1] // After a space, the quotes were read as text.
	}
	return strings.ToLower(strings.Join(strings.Fields(name), " "))
}

// plainNames names a blank column by its number.
func plainNames(header []string) []string {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = plainName(name)
		if names[i] == "" {
			names[i] = strconv.Itoa(i + 1)
		}
	}
	return names
}
