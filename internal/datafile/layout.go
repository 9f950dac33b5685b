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
	if _, found := r.namedHeader(options); found && r.cuts() > 0 {
		named = 1
	}
	if r.delimiter == "\t" && options.extension() != ".csv" {
		hinted = 1 // Tabs are rare in text, and commas are not.
	}
	_, alike := commonest(r.records, func(r record) int { return len(r.fields) })
	return []int{named, r.cuts(), alike, hinted}
}

// cuts counts the records that have several fields.
func (r reading) cuts() (n int) {
	for _, record := range r.records {
		if len(record.fields) > 1 {
			n++
		}
	}
	return n
}

// commonest returns the width above one that most records have, and how many have it.
func commonest(records []record, widthOf func(record) int) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		w := widthOf(r)
		if counts[w]++; w > 1 && counts[w] > count {
			width, count = w, counts[w]
		}
	}
	return width, count
}

// namedHeader finds the first record that names the columns that are wanted.
func (r reading) namedHeader(options Options) (record, bool) {
	wanted := slices.DeleteFunc([]string{options.Key, options.Value}, func(name string) bool { return name == "" || number.MatchString(name) })
	if len(wanted) == 0 {
		wanted = []string{keyName, valueName}
	}
	for _, record := range r.records {
		names := plainNames(record.fields)
		lacks := func(name string) bool { return !slices.Contains(names, plainName(name)) }
		if !options.NoHeader && record.filled() > 1 && !slices.ContainsFunc(wanted, lacks) {
			return record, true
		}
	}
	return record{}, false
}

// number matches a number, a date or a time, which no header is likely to hold.
var number = regexp.MustCompile(`^\s*[-+]?\d[-\d.,:/ ]*$`)

// headerLine finds the header. A title may stand above it, but a row that may
// be data is never passed over on a guess.
func (r reading) headerLine(options Options) (int, error) {
	const advice = "give the header's line with --header-line, or --no-header if there is none"
	if header, found := r.namedHeader(options); found {
		return header.first, nil
	}
	for i, candidate := range r.records {
		if candidate.filled() < 2 {
			continue
		}
		below := r.records[i+1:]
		width, _ := commonest(below, record.width)
		// A table's first column often has no name.
		complete := candidate.width() >= width && !slices.ContainsFunc(candidate.fields[1:candidate.width()], isBlank)
		setApart := len(below) > 0 && below[0].first > candidate.last+1 && candidate.width() < width
		switch {
		case complete && slices.ContainsFunc(candidate.fields, number.MatchString):
			return 0, errorAt(candidate.first, "%.60q looks more like data than a header; %s", r.text(candidate), advice)
		case complete:
			return candidate.first, nil
		case !setApart && !strings.HasPrefix(candidate.fields[0], "#"):
			return 0, errorAt(candidate.first, "%.60q does not name every column, so it may be a title or the header; %s", r.text(candidate), advice)
		}
	}
	return r.records[0].first, nil
}

func (r reading) text(record record) string { return strings.Join(record.fields, r.delimiter) }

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
