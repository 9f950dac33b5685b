package datafile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// separatorLine is the first line with which a file tells Excel its delimiter.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([[:punct:]\t])"?[,;\t ]*$`)

// A table reads the rows of a CSV or TSV file.
type table struct {
	splitter
	columns
	hasHeader bool
	expires   int     // the column of deadlines, or none
	held      *record // the first row of a file with no header
	json      Encoder

	notedSpace, notedEncoding bool
	notedDoubts               []string
}

func openTable(text *lines, options Options) (*table, error) {
	first, err := skipPreamble(text, &options)
	if err != nil {
		return nil, err
	}
	reading, err := chooseDelimiter(text, options)
	if err != nil {
		return nil, err
	}
	if len(reading.records) > 0 && !options.NoHeader && options.HeaderLine == 0 {
		header, err := reading.headerLine(options)
		if err != nil {
			return nil, err
		}
		if _, err := text.skipWhile(func(l line) bool { return l.number < header }); err != nil {
			return nil, err
		}
	}
	t := &table{splitter: splitter{lines: text, delimiter: reading.delimiter, quotes: options.Quotes, note: options.Note}}
	t.hasHeader = !options.NoHeader
	top, err := t.splitter.next()
	if err != nil {
		return nil, err
	}
	names := plainNames(top.fields[:top.width()])
	if options.NoHeader {
		t.held, names = &top, numberedColumns(top, reading, options)
	}
	if err := t.choose(names, options); err != nil {
		return nil, cmp.Or(text.failure(), errorAt(top.first, "%v", err))
	}
	options.Note(t.describe(first.number, top, options))
	options.Note(t.choice())
	return t, nil
}

// skipPreamble returns the first line that may be the header. It sets the
// delimiter if the file or the format gives one.
func skipPreamble(text *lines, options *Options) (line, error) {
	if options.Format == TSV {
		options.Delimiter = cmp.Or(options.Delimiter, '\t')
	}
	inPreamble := true
	first, err := text.skipWhile(func(l line) bool {
		match := separatorLine.FindStringSubmatch(l.text)
		inPreamble = inPreamble && match != nil
		if inPreamble {
			options.Delimiter = cmp.Or(options.Delimiter, match[1][0])
		}
		return inPreamble || l.number < options.HeaderLine || isEmptyRow(l)
	})
	if options.HeaderLine != 0 && (err != nil || first.number != options.HeaderLine) {
		return first, cmp.Or(text.failure(), errorAt(options.HeaderLine, "there is no header here; give --header-line another line"))
	}
	return first, err
}

// numberedColumns names the columns of a file with no header. An empty one at
// the end of every row is only a trailing delimiter.
func numberedColumns(first record, sample reading, options Options) []string {
	width := len(first.fields)
	reaches := func(r record) bool { return r.width() >= width }
	for options.Value == "" && width > 2 && !reaches(first) && !slices.ContainsFunc(sample.records, reaches) {
		width--
	}
	return plainNames(make([]string, width))
}

func (t *table) choose(names []string, options Options) (err error) {
	if t.expires = slices.Index(names, expiresName); t.expires != none && slices.Contains(names[t.expires+1:], expiresName) {
		return fmt.Errorf("two columns are named %q; delete one", expiresName)
	}
	if t.columns, err = chooseColumns(names, options); err != nil || t.value != none {
		return err
	}
	if sorted := slices.Sorted(slices.Values(names)); len(slices.Compact(sorted)) < len(names) {
		return fmt.Errorf("two of the columns %s have one name, so a row cannot be a JSON object; rename one, or choose a column with --value", t.list())
	}
	return nil
}

func (t *table) describe(firstLine int, top record, options Options) string {
	text := fmt.Sprintf("columns are separated by %q; ", t.delimiter)
	if options.NoHeader {
		return text + "there is no header"
	}
	text += fmt.Sprintf("line %d is the header: %s", top.first, t.list())
	if top.first > firstLine {
		text += "; what is above it is skipped"
	}
	if options.HeaderLine == 0 && options.Key == "" && t.names[t.key] != keyName {
		text += " (if it is data, give --no-header)"
	}
	return text
}

func (t *table) next() (Row, error) {
	r, err := t.nextRecord()
	if err != nil {
		return Row{}, err
	}
	if len(r.fields) < len(t.names) {
		return Row{}, errorAt(r.first, "the row has %d of the %d columns; add what is missing, or put quotes around a field that has a line break", len(r.fields), len(t.names))
	}
	if r.width() > len(t.names) {
		return Row{}, errorAt(r.first, "the row has %d columns, and the table has %d; put quotes around a field that has %q in it", r.width(), len(t.names), t.delimiter)
	}
	if strings.HasPrefix(r.fields[0], "\ufeff") {
		return Row{}, errorAt(r.first, "the row starts with a byte-order mark, as where two files were joined; import each by itself")
	}
	row := Row{Key: r.fields[t.key], Line: r.first}
	if t.value == none {
		row.Value = t.json.object(t.names, r.fields)
	} else {
		row.Value = r.fields[t.value]
	}
	if t.expires != none && strings.TrimSpace(r.fields[t.expires]) != "" {
		field := r.fields[t.expires]
		if row.Expires, err = parseDeadline(field, strconv.Quote(field)); err != nil {
			return Row{}, errorAt(r.first, "%v", err)
		}
	}
	t.noteSurprises(row, r)
	return row, nil
}

func (t *table) noteSurprises(row Row, r record) {
	if d := t.lines.decoder; !t.notedEncoding && d.guessedAt() != 0 {
		t.notedEncoding = true
		t.note(fmt.Sprintf("line %d is not UTF-8, so the file is read as Windows-1252; if it is something else, give --encoding", d.guessedAt()))
	}
	spacedValue := startsWithSpace(row.Value) || t.value == none && slices.ContainsFunc(r.fields, startsWithSpace)
	if !t.notedSpace && (strings.TrimSpace(row.Key) != row.Key || spacedValue) {
		t.notedSpace = true
		t.note(fmt.Sprintf("line %d: spaces around a key or a value are kept, here and below", row.Line))
	}
	if doubt := t.doubtAbout(r); doubt != "" && !slices.Contains(t.notedDoubts, doubt) {
		t.notedDoubts = append(t.notedDoubts, doubt)
		t.note(fmt.Sprintf("line %d %s, but is stored like any row, as the key %.40q", row.Line, doubt, row.Key))
	}
}

// doubtAbout says why a row seems to be layout and not data, or returns "".
func (t *table) doubtAbout(r record) string {
	isName := func(field, name string) bool { return strings.EqualFold(strings.TrimSpace(field), name) }
	hasText := func(field string) bool { return strings.Trim(field, "-=:+ ") != "" }
	switch {
	case t.hasHeader && slices.EqualFunc(r.fields[:len(t.names)], t.names, isName):
		return "repeats the header"
	case !slices.ContainsFunc(r.fields, hasText):
		return "looks like a rule"
	case isName(r.fields[0], "total") || isName(r.fields[0], "totals") || isName(r.fields[0], "grand total"):
		return "looks like a row of totals"
	case strings.HasPrefix(r.fields[0], "# "):
		return "looks like a comment"
	}
	return ""
}

func startsWithSpace(text string) bool { return strings.HasPrefix(text, " ") }

func (t *table) nextRecord() (record, error) {
	if held := t.held; held != nil {
		t.held = nil
		return *held, nil
	}
	return t.splitter.next()
}
