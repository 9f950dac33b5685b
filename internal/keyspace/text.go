package keyspace

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Inclusive returns the span that people write as [lower, upper]. The upper
// bound covers every key that starts with it.
func Inclusive(lower, upper string) (Span, error) {
	if lower == "" || upper == "" {
		return Span{}, fmt.Errorf("a range needs two bounds that are not empty, for example: A G")
	}
	span := Span{Start: strings.TrimRight(Position(lower), "0"), End: after(Position(upper))}
	if !span.Valid() {
		return Span{}, fmt.Errorf("the range %.40q to %.40q is reversed; give the lower bound first (digits come before letters)", lower, upper)
	}
	return span, nil
}

// after returns the first position past everything that starts with prefix,
// counting 0 to 9 and then A to Z, so that neighbouring ranges leave no gap.
func after(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		switch c := prefix[i]; c {
		case 'Z', 0xff:
			continue
		case '9':
			return prefix[:i] + "A"
		case 'a' - 1: // No position has a lower-case letter.
			return prefix[:i] + "{"
		default:
			return prefix[:i] + string([]byte{c + 1})
		}
	}
	return ""
}

// before undoes after, where that is possible.
func before(end string) string {
	if end == "" {
		return "Z"
	}
	last := len(end) - 1
	switch end[last] {
	case 'A':
		return end[:last] + "9"
	case '{':
		return end[:last] + "`"
	default:
		return end[:last] + string([]byte{end[last] - 1})
	}
}

// String prints the span as [A, G] where that names it exactly, and otherwise
// in the half-open form ["A0", "B") or ["A0", end).
func (s Span) String() string {
	lower, upper := s.Start, before(s.End)
	width := max(utf8.RuneCountInString(lower), utf8.RuneCountInString(upper))
	lower += strings.Repeat("0", width-utf8.RuneCountInString(lower))
	upper += strings.Repeat("Z", width-utf8.RuneCountInString(upper))
	if same, err := Inclusive(lower, upper); err == nil && same == s && plain(lower) && plain(upper) {
		return "[" + lower + ", " + upper + "]"
	}
	if s.End == "" {
		return "[" + quote(s.Start) + ", end)"
	}
	return "[" + quote(s.Start) + ", " + quote(s.End) + ")"
}

func plain(bound string) bool {
	return utf8.ValidString(bound) && !strings.ContainsFunc(bound, func(r rune) bool {
		return !unicode.IsPrint(r) || strings.ContainsRune(` ,[]"'\`, r)
	})
}

// quote escapes spaces too, so that a bound survives being split into words.
func quote(bound string) string {
	return strings.ReplaceAll(strconv.Quote(bound), " ", `\x20`)
}

// Format prints spans as a list: [0, K], [Y, Z].
func Format(spans []Span) string {
	return strings.Join(ByRange.Describe(spans), ", ")
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	inclusiveForm = regexp.MustCompile(`^\[\s*([^\s,\[\]"]+)\s*,\s*([^\s,\[\]"]+)\s*\]`)
	halfOpenForm  = regexp.MustCompile(`^\[\s*(` + quoted + `)\s*,\s*(` + quoted + `|end)\s*\)`)
)

// Parse reads what Format prints.
func Parse(text string) ([]Span, error) {
	var spans []Span
	text = strings.TrimSpace(text)
	for text != "" {
		span, length, err := parseFirst(text)
		if err != nil {
			return nil, err
		}
		spans = append(spans, span)
		text = strings.TrimLeft(text[length:], ", \t")
	}
	return spans, nil
}

func parseFirst(text string) (span Span, length int, err error) {
	if match := inclusiveForm.FindStringSubmatch(text); match != nil {
		span, err = Inclusive(match[1], match[2])
		return span, len(match[0]), err
	}
	match := halfOpenForm.FindStringSubmatch(text)
	if match == nil {
		return span, 0, fmt.Errorf("cannot read a range at %.40q; write ranges as query prints them, for example: [0, K], [Y, Z]", text)
	}
	start, err := strconv.Unquote(match[1])
	end := ""
	if err == nil && match[2] != "end" {
		end, err = strconv.Unquote(match[2])
	}
	span = Span{Position(start), Position(end)}
	if err != nil || !span.Valid() || match[2] == `""` {
		return span, 0, fmt.Errorf("the range %.60q is reversed, empty or badly quoted; write it as query prints it", match[0])
	}
	return span, len(match[0]), nil
}
