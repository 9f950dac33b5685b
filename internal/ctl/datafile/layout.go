package datafile

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// delimiters are those that can be inferred.
const delimiters = ",\t;|"

// A reading is the first records of a table, as one delimiter cuts them.
type reading struct {
	delimiter string
	records   []record
}

func rehearse(text *lines, delimiter string, options Options) reading {
	// How a TSV quotes is for the real reading to find out.
	s := splitter{lines: text.rehearsal(), delimiter: delimiter, quotes: cmp.Or(options.Quotes, QuotesEnclose)}
	r := reading{delimiter: delimiter}
	for {
		record, err := s.next()
		if errors.Is(err, io.EOF) {
			return r
		}
		r.records = append(r.records, record)
	}
}

// chooseDelimiter returns the reading that fits best.
func chooseDelimiter(text *lines, options Options) (reading, error) {
	if options.Delimiter != 0 {
		return rehearse(text, string(options.Delimiter), options), nil
	}
	var readings []reading
	for _, delimiter := range delimiters {
		readings = append(readings, rehearse(text, string(delimiter), options))
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return slices.Compare(b.fit(options), a.fit(options)) })
	best, second := readings[0], readings[1]
	if best.cuts() > 0 && slices.Equal(best.fit(options), second.fit(options)) {
		return best, errorAt(best.records[0].first, "both %q and %q could separate the columns; say which with --delimiter", best.delimiter, second.delimiter)
	}
	return best, nil
}

// fit is the evidence for a delimiter, the weightiest first.
func (r reading) fit(options Options) []int {
	var named, hinted int
	if r.namedHeader(options) >= 0 {
		named = 1
	}
	if r.delimiter == "\t" && options.extension() != ".csv" {
		hinted = 1 // Tabs are rare in text, and commas are not.
	}
	_, alike := commonest(r.records, func(r record) int { return len(r.fields) })
	return []int{named, r.cuts(), alike, hinted}
}

// cuts counts the lines of the records that have several fields. A wrong
// delimiter misses the quotes, and so makes more records of the same lines.
func (r reading) cuts() (n int) {
	for _, record := range r.records {
		if len(record.fields) > 1 {
			n += record.last - record.first + 1
		}
	}
	return n
}

// commonest returns the width above one that most records have, and how many have it.
func commonest(records []record, widthOf func(record) int) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		w := widthOf(r)
		counts[w]++
		if w > 1 && counts[w] > count {
			width, count = w, counts[w]
		}
	}
	return width, count
}

// namedHeader returns the index of the first record that names the columns that
// are wanted, or -1.
func (r reading) namedHeader(options Options) int {
	wanted := slices.DeleteFunc([]string{options.Key, options.Value}, func(name string) bool { return name == "" || number.MatchString(name) })
	if len(wanted) == 0 {
		wanted = []string{keyName, valueName}
	}
	return slices.IndexFunc(r.records, func(record record) bool {
		names := plainNames(record.fields)
		lacks := func(name string) bool { return !slices.Contains(names, plainName(name)) }
		return !options.NoHeader && record.filled() > 1 && !slices.ContainsFunc(wanted, lacks)
	})
}

// number matches a number, a date or a time, which no header is likely to hold.
var number = regexp.MustCompile(`^\s*[-+]?\d[-\d.,:/ ]*$`)

// headerLine finds the header. A title may stand above it, but rows that may
// be data are not passed over on a guess.
func (r reading) headerLine(options Options) (int, error) {
	if i := r.namedHeader(options); i >= 0 {
		if r.continuesTable(i) && r.continuesTable(i-1) {
			return 0, r.doubt(i, "looks like the header, but the rows above it look like data")
		}
		return r.records[i].first, nil
	}
	for i, candidate := range r.records {
		if candidate.filled() < 2 && (candidate.width() != 2 || r.gapBelow(i)) {
			continue
		}
		width, _ := commonest(r.records[i+1:], record.width)
		if candidate.filled() < 2 && width != 2 {
			continue // a title in the second column
		}
		wide := candidate.width() >= width
		// A table's first column often has no name.
		complete := wide && !slices.ContainsFunc(candidate.fields[1:candidate.width()], isBlank)
		switch {
		case complete && slices.ContainsFunc(candidate.fields, number.MatchString):
			return 0, r.doubt(i, "looks more like data than a header")
		case complete && r.readsAsProse(i):
			return 0, r.doubt(i, "may be a title or the header")
		case complete:
			return candidate.first, nil
		case !candidate.isComment() && (wide || !r.gapBelow(i)):
			return 0, r.doubt(i, "does not name every column, so it may be a title or the header")
		}
	}
	return r.records[0].first, nil
}

// readsAsProse reports whether record i may be a sentence or a comment that
// happens to have the delimiter in it.
func (r reading) readsAsProse(i int) bool {
	fields := r.records[i].fields
	return strings.HasPrefix(fields[0], "# ") || strings.HasPrefix(fields[1], " ") && r.gapBelow(i) && r.continuesTable(i+2)
}

func (r reading) gapBelow(i int) bool {
	return i+1 < len(r.records) && r.records[i+1].first > r.records[i].last+1
}

// continuesTable reports whether record i comes straight after another of its shape.
func (r reading) continuesTable(i int) bool {
	if i < 1 || i >= len(r.records) {
		return false
	}
	above := r.records[i-1]
	return !r.gapBelow(i-1) && !above.isComment() && above.filled() > 1 && len(above.fields) == len(r.records[i].fields)
}

func (r reading) doubt(i int, why string) error {
	return errorAt(r.records[i].first, "%.60q %s; give the header's line with --header-line, or --no-header if there is none",
		strings.Join(r.records[i].fields, r.delimiter), why)
}

func (r record) isComment() bool { return strings.HasPrefix(r.fields[0], "#") }

// width leaves out the blank fields at the end.
func (r record) width() int {
	width := len(r.fields)
	for width > 0 && isBlank(r.fields[width-1]) {
		width--
	}
	return width
}

func (r record) filled() int { return len(slices.DeleteFunc(slices.Clone(r.fields), isBlank)) }

func isBlank(field string) bool { return strings.TrimSpace(field) == "" }
