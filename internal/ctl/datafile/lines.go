package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
)

const readBytes = 64 << 10

// A line keeps its end, which is part of a value if it falls inside quotes.
type line struct {
	text, end string
	number    int
}

// lines reads text a line at a time, and can look ahead. A line ends with LF,
// CRLF or CR.
type lines struct {
	source  *bufio.Reader
	decoder decoder
	count   int
	ahead   []line // read, and not yet taken
	err     error  // what follows them
}

func newLines(source io.Reader, given Encoding) (*lines, error) {
	buffered := bufio.NewReaderSize(source, readBytes)
	encoding, err := sniff(buffered, given)
	if err != nil {
		return nil, errorAt(1, "%v", err)
	}
	text, err := toUTF8(buffered, encoding)
	if err != nil {
		return nil, errorAt(1, "%v", err)
	}
	return &lines{source: bufio.NewReaderSize(text, readBytes), decoder: decoder{encoding: encoding}}, nil
}

// next takes a line, or returns io.EOF.
func (t *lines) next() (line, error) {
	if len(t.ahead) > 0 {
		l := t.ahead[0]
		t.ahead = slices.Delete(t.ahead, 0, 1)
		return l, nil
	}
	return t.read()
}

// skipWhile drops lines, and returns the first that stays.
func (t *lines) skipWhile(unwanted func(line) bool) (line, error) {
	for {
		l, err := t.next()
		if err != nil {
			return l, err
		}
		if !unwanted(l) {
			t.putBack(l)
			return l, nil
		}
	}
}

func (t *lines) putBack(l line) { t.ahead = slices.Insert(t.ahead, 0, l) }

func (l line) isBlank() bool { return isBlank(l.text) }

// sample yields the next lines without taking them. An error waits for next to reach it.
func (t *lines) sample() iter.Seq[line] {
	return func(yield func(line) bool) {
		for i, size := 0, 0; i < sampleLines && size < sampleBytes; i++ {
			if i == len(t.ahead) {
				l, err := t.read()
				if err != nil {
					return
				}
				t.ahead = append(t.ahead, l)
			}
			size += len(t.ahead[i].text)
			if !yield(t.ahead[i]) {
				return
			}
		}
	}
}

// rehearsal returns a copy that ends where the sample does.
func (t *lines) rehearsal() *lines {
	return &lines{ahead: slices.Collect(t.sample()), err: io.EOF}
}

// failure is the error that cut the sample short, if any. It explains more than
// whatever is then wrong with the sample.
func (t *lines) failure() error {
	if errors.Is(t.err, io.EOF) {
		return nil
	}
	return t.err
}

func (t *lines) read() (l line, err error) {
	if t.err != nil {
		return l, t.err
	}
	t.count++
	l.number = t.count
	l.text, l.end, t.err = t.split()
	if t.err == nil {
		l.text, t.err = t.decoder.decode(l)
	}
	return l, t.err
}

func (t *lines) split() (text, end string, err error) {
	var start []string // of a line that is longer than what has been read
	for size := 0; size <= maxRowBytes; {
		if _, err := t.source.Peek(1); errors.Is(err, io.EOF) && len(start) > 0 {
			return strings.Join(start, ""), "", nil
		} else if errors.Is(err, io.EOF) {
			return "", "", err
		} else if err != nil {
			return "", "", errorAt(t.count, "%v", err)
		}
		chunk, _ := t.source.Peek(t.source.Buffered())
		i := bytes.IndexAny(chunk, "\r\n")
		if i < 0 {
			start, size = append(start, string(chunk)), size+len(chunk)
			_, _ = t.source.Discard(len(chunk))
			continue
		}
		text, end = strings.Join(append(start, string(chunk[:i])), ""), string(chunk[i:i+1])
		_, _ = t.source.Discard(i + 1)
		if end == "\r" {
			if following, _ := t.source.Peek(1); string(following) == "\n" {
				end = "\r\n"
				_, _ = t.source.Discard(1)
			}
		}
		return text, end, nil
	}
	return "", "", errorAt(t.count, "it is over the limit of %d MiB for a line; put each row on a line of its own", maxRowBytes>>20)
}
