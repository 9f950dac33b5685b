// Package datafile reads keys and values from CSV, TSV and JSON as people
// save them, and writes JSON Lines. It never retypes or trims a value. What it
// infers about a file it says in a note, and what it cannot infer is an error
// that names the line and the flag that settles it.
//
// Bytes become text (encoding.go), text becomes lines (lines.go), and lines
// become rows, either as JSON (jsonl.go and pairs.go) or as a table (fields.go,
// layout.go and table.go).
package datafile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"shardkv/common"
)

const (
	// maxRowBytes has room for the largest value with every byte escaped as \u0000.
	maxRowBytes = 6*common.MaxValueBytes + 4<<20
	maxColumns  = 1 << 16
	// The format, the delimiter and the header are inferred from this much.
	sampleLines = 100
	sampleBytes = 1 << 20
)

// A Format is a kind of file.
type Format string

// CSV and TSV differ only in their delimiter.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONLines Format = "jsonl"
	JSONPairs Format = "json" // one object, whose names are the keys
)

// Options say what is known of a file. The rest is inferred.
type Options struct {
	Name       string // its extension is a hint
	Key, Value string // a column's name, or its number from 1
	NoHeader   bool
	HeaderLine int
	Format     Format
	Encoding   Encoding
	Delimiter  byte
	Quotes     Quotes
	// Note is told what was inferred. It must be set.
	Note func(string)
}

// A Row is a key and its value, and the line on which they start.
type Row struct {
	Key, Value string
	Line       int
	Expires    time.Time // zero for a key with no lifetime
}

// A rowReader returns io.EOF after its last row.
type rowReader interface{ next() (Row, error) }

// Rows yields a file's rows as it reads them. After an error, it ends.
func Rows(source io.Reader, options Options) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		reader, err := open(source, options)
		for err == nil {
			var row Row
			if row, err = reader.next(); err == nil {
				err = row.check()
			}
			// A part of a line would keep all of the line in memory.
			if err == nil && !yield(Row{strings.Clone(row.Key), strings.Clone(row.Value), row.Line, row.Expires}, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Row{}, err)
		}
	}
}

func (r Row) check() error {
	switch {
	case r.Key == "":
		return errorAt(r.Line, "the key is empty; fill it in, delete the row, or choose another column with --key")
	case len(r.Key) > common.MaxKeyBytes:
		return errorAt(r.Line, "the key has %d bytes, over the limit of %d; shorten it, or choose another column with --key", len(r.Key), common.MaxKeyBytes)
	case len(r.Value) > common.MaxValueBytes:
		return errorAt(r.Line, "the value has %d bytes, over the limit of %d MiB; split it among several keys", len(r.Value), common.MaxValueBytes>>20)
	}
	return nil
}

var (
	startsObject = regexp.MustCompile(`^\s*\{\s*("|\}|$)`)
	startsArray  = regexp.MustCompile(`^\s*\[\s*(\{|\]\s*$|$)`)
)

func open(source io.Reader, options Options) (rowReader, error) {
	text, err := newLines(source, options.Encoding)
	if err != nil {
		return nil, err
	}
	first, err := text.skipWhile(isEmptyRow)
	if errors.Is(err, io.EOF) {
		options.Note("the input is empty")
	}
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(first.text, "```") && options.Format == "" {
		return nil, errorAt(first.number, "this is a Markdown code fence; delete it, and the one that closes it")
	}
	if options.Format == JSONPairs || mayBePairs(first, options) && !isJSONLines(text) {
		return openPairs(text, options)
	}
	if options.Format == JSONLines || options.Format == "" && options.Delimiter == 0 && looksLikeJSON(text, options) {
		return openObjects(text, options)
	}
	return openTable(text, options)
}

// looksLikeJSON goes by the first line that is more than a title or a comment.
func looksLikeJSON(text *lines, options Options) bool {
	for l := range text.sample() {
		if startsObject.MatchString(l.text) || startsArray.MatchString(l.text) {
			return true
		}
		if strings.ContainsAny(l.text, delimiters) && !strings.HasPrefix(l.text, "#") && !strings.HasPrefix(l.text, "//") {
			break
		}
	}
	extension := options.extension()
	return extension == ".jsonl" || extension == ".ndjson" || extension == ".json"
}

func (o Options) extension() string { return strings.ToLower(filepath.Ext(o.Name)) }

// isEmptyRow recognizes an empty row before the delimiter is known.
func isEmptyRow(l line) bool {
	text := strings.TrimSpace(l.text)
	return text == "" || strings.Contains(delimiters, text[:1]) && strings.Trim(text, text[:1]+" ") == ""
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
