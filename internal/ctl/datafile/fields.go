package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"shardkv/common"
)

// Quotes says what a double quote at the start of a field means.
type Quotes string

// Without either, quotes enclose fields, unless the delimiter is a tab. Half of
// the programs that write TSV quote as CSV does, and half never quote.
const (
	QuotesEnclose Quotes = "enclose"
	QuotesAreText Quotes = "text"
)

// textAfterQuotes matches a field such as: "Hello" she said
var textAfterQuotes = regexp.MustCompile(`^"([^"]|"")*"[^"\t]`)

// spacedQuotes matches spaces, and then text in quotes, such as: "Berg, Anna"
var spacedQuotes = regexp.MustCompile(`^ +"([^"]|"")*" *`)

// A record is one row of a table, cut into fields.
type record struct {
	fields      []string
	first, last int // its lines
}

// A splitter cuts lines into records. Unlike encoding/csv it keeps a CR inside
// quotes, ends a line at a lone CR, and bounds what an open quote can swallow.
type splitter struct {
	lines     *lines
	delimiter string
	quotes    Quotes
	note      func(string)

	current          line   // the line being cut
	rest             string // what is left of it
	bareAt, quotedAt int    // the first lines of a TSV to use quotes in each way
}

// next returns the next record that is not empty. With an error, it returns as
// much of the record as it read.
func (s *splitter) next() (record, error) {
	for {
		if err := s.advance(); err != nil {
			return record{}, err
		}
		if strings.TrimSpace(strings.ReplaceAll(s.rest, s.delimiter, "")) == "" {
			continue
		}
		r, err := s.record()
		if err != nil || slices.ContainsFunc(r.fields, func(field string) bool { return field != "" }) {
			return r, err
		}
	}
}

func (s *splitter) advance() (err error) {
	s.current, err = s.lines.next()
	s.rest = s.current.text
	return err
}

func (s *splitter) record() (record, error) {
	r, size := record{first: s.current.number}, 0
	for more := true; more; {
		field, err := s.field()
		r.fields, r.last = append(r.fields, field), s.current.number
		if err != nil {
			return r, err
		}
		size += len(field)
		if size > maxRowBytes || len(r.fields) > maxColumns {
			return r, errorAt(r.first, "the row is over the limit of %d columns or %d MiB; split it", maxColumns, maxRowBytes>>20)
		}
		s.rest, more = strings.CutPrefix(s.rest, s.delimiter)
	}
	if s.bareAt != 0 && s.quotedAt != 0 {
		return r, errorAt(r.first, "quotes enclose a field on line %d, but are plain text on line %d; give --quotes text to keep them all, or --quotes enclose", s.quotedAt, s.bareAt)
	}
	return r, nil
}

// field reads up to the next delimiter, or the end of the record.
func (s *splitter) field() (string, error) {
	undecided := s.quotes == "" && s.delimiter == "\t"
	if !undecided && s.quotes != QuotesAreText {
		if err := s.skipSpacesBeforeQuotes(); err != nil {
			return s.rest, err
		}
	}
	if strings.HasPrefix(s.rest, `"`) && s.quotes != QuotesAreText && (!undecided || !textAfterQuotes.MatchString(s.rest)) {
		if undecided && s.quotedAt == 0 {
			s.quotedAt = s.current.number
			s.note(fmt.Sprintf("line %d: quotes are taken to enclose a field; if they are part of the text, give --quotes text", s.quotedAt))
		}
		return s.quotedField()
	}
	field, _, _ := strings.Cut(s.rest, s.delimiter)
	s.rest = s.rest[len(field):]
	if undecided && strings.Contains(field, `"`) {
		s.bareAt = cmp.Or(s.bareAt, s.current.number)
	}
	return field, nil
}

// skipSpacesBeforeQuotes lets quotes enclose a field in: 1, "Berg, Anna", Oslo
// Where they hold no delimiter, or not all of the field, the spaces and quotes are text.
func (s *splitter) skipSpacesBeforeQuotes() error {
	unspaced := strings.TrimLeft(s.rest, " ")
	if unspaced == s.rest || !strings.HasPrefix(unspaced, `"`) {
		return nil
	}
	quoted := spacedQuotes.FindString(s.rest)
	if !strings.Contains(cmp.Or(quoted, unspaced), s.delimiter) {
		return nil
	}
	if quoted == "" {
		return errorAt(s.current.number, "a space comes before the quote in %.20q, which this line does not close; delete the space, or give --quotes text if no field is quoted", s.rest)
	}
	if after := s.rest[len(quoted):]; after == "" || strings.HasPrefix(after, s.delimiter) {
		s.rest = unspaced
	}
	return nil
}

func (s *splitter) quotedField() (string, error) {
	const advice = `write a quote inside quotes as "", or give --quotes text if no field is quoted`
	var field strings.Builder
	opened := s.current.number
	for s.rest = s.rest[1:]; field.Len() <= common.MaxValueBytes; {
		text, rest, found := strings.Cut(s.rest, `"`)
		field.WriteString(text)
		switch {
		case !found:
			field.WriteString(s.current.end)
			if err := s.advance(); errors.Is(err, io.EOF) {
				return field.String(), errorAt(opened, "a quote is never closed; close it, %s", advice)
			} else if err != nil {
				return field.String(), err
			}
		case strings.HasPrefix(rest, `"`):
			field.WriteByte('"')
			s.rest = rest[1:]
		default:
			s.rest = strings.TrimLeft(rest, " ")
			if s.rest != "" && !strings.HasPrefix(s.rest, s.delimiter) {
				return field.String(), errorAt(opened, "a quoted field is followed by %.20q on line %d; %s", rest, s.current.number, advice)
			}
			return field.String(), nil
		}
	}
	return "", errorAt(opened, "a quoted field runs past the limit of %d MiB; close its quote, or split it", common.MaxValueBytes>>20)
}
