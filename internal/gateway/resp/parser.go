package resp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"shardkv/internal/keyspace"
)

// A refusal ends a connection in the middle of a request, after which there is
// no telling where the next begins. The client is told why.
type refusal string

func (r refusal) Error() string { return string(r) }

func malformed(format string, args ...any) error {
	return refusal("Protocol error: " + fmt.Sprintf(format, args...))
}

// A parser reads requests: arrays of bulk strings, or lines as a person types
// them. It allocates for bytes that have arrived, never for a stated length.
type parser struct {
	in   *bufio.Reader
	take func(bytes int) error // is asked before memory is kept
	cost int                   // what this request has taken

	needsAuth bool // the client has yet to authenticate, and gets small limits
}

func newParser(in io.Reader, take func(bytes int) error) *parser {
	return &parser{in: bufio.NewReaderSize(in, bufferBytes), take: take}
}

// buffered reports whether the next request has begun to arrive.
func (p *parser) buffered() bool { return p.in.Buffered() > 0 }

// next returns a request, and the memory taken for it. An empty one has no words.
func (p *parser) next() (words []string, cost int, err error) {
	p.cost = 0
	line, err := p.line()
	if err != nil {
		return nil, 0, err
	}
	if count, isArray := bytes.CutPrefix(line, []byte("*")); isArray {
		words, err = p.array(count)
		return words, p.cost, err
	}
	words, err = splitInline(string(line))
	if len(words) > 0 {
		err = p.charge(len(line) + len(words)*wordOverhead)
	}
	return words, p.cost, err
}

func (p *parser) array(countText []byte) ([]string, error) {
	count, ok := keyspace.ParseInteger(string(countText))
	if !ok {
		return nil, malformed("invalid multibulk length")
	}
	if p.needsAuth && count > maxWordsBeforeAuth {
		return nil, malformed("unauthenticated multibulk length; send AUTH first")
	}
	if count > maxWords {
		return nil, malformed("a command has over %d words; use smaller batches", maxWords)
	}
	words, total := make([]string, 0, 4), 0
	for range count {
		size, err := p.wordSize()
		if err != nil {
			return nil, err
		}
		total += size
		if total > maxRequestBytes {
			return nil, malformed("a command is over %d MiB; use smaller batches", maxRequestBytes>>20)
		}
		word, err := p.word(size)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func (p *parser) wordSize() (int, error) {
	line, err := p.line()
	if err != nil {
		return 0, err
	}
	text, isBulk := bytes.CutPrefix(line, []byte("$"))
	if !isBulk {
		return 0, malformed("expected '$', got %.1q", line) // This is logged, and the rest may be a password.
	}
	size, ok := keyspace.ParseInteger(string(text))
	if !ok || size < 0 {
		return 0, malformed("invalid bulk length")
	}
	if p.needsAuth && size > maxWordBytesBeforeAuth {
		return 0, malformed("unauthenticated bulk length; send AUTH first")
	}
	if size > maxWordBytes {
		return 0, malformed("a value is over %d MiB; split it across keys", maxWordBytes>>20)
	}
	return int(size), p.charge(wordOverhead)
}

func (p *parser) word(size int) (string, error) {
	parts := make([]string, 0, 1)
	for size > 0 {
		part, err := p.in.Peek(min(size, bufferBytes))
		if err != nil {
			return "", err
		}
		if err := p.charge(len(part)); err != nil {
			return "", err
		}
		parts = append(parts, string(part))
		size = size - len(part)
		_, _ = p.in.Discard(len(part)) // They are in the buffer.
	}
	end, err := p.in.Peek(2)
	if err != nil {
		return "", err
	}
	if string(end) != "\r\n" {
		return "", malformed("a bulk string is longer than its length")
	}
	_, _ = p.in.Discard(len(end))
	return strings.Join(parts, ""), nil
}

// line returns a line without its ending, good until the next read.
func (p *parser) line() ([]byte, error) {
	line, err := p.in.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		if len(line) >= maxLineBytes {
			return nil, malformed("a line is over %d KiB; send the command as an array", maxLineBytes>>10)
		}
		start := slices.Clone(line)
		line, err = p.in.ReadSlice('\n')
		line = append(start, line...)
	}
	if err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
}

func (p *parser) charge(bytes int) error {
	p.cost += bytes
	return p.take(bytes)
}

const (
	spaces        = " \t\r\n\v\f"
	errUnbalanced = refusal("Protocol error: unbalanced quotes in request")
)

// splitInline splits a typed line by Redis's rules. A quote may open in the
// middle of a word, and must close at its end.
func splitInline(line string) (words []string, err error) {
	for {
		line = strings.TrimLeft(line, spaces)
		if line == "" {
			return words, nil
		}
		end := strings.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(words, strings.Clone(line)), nil
		}
		// A copy, or a stored key would keep its whole line alive.
		word, quoted := strings.Clone(line[:end]), ""
		line = line[end:]
		if line[0] == '"' || line[0] == '\'' {
			if quoted, line, err = unquote(line[1:], line[0]); err != nil {
				return nil, err
			}
		}
		words = append(words, word+quoted)
	}
}

// unquote reads up to the closing quote, and returns what follows that too.
func unquote(text string, quote byte) (word, rest string, err error) {
	var b strings.Builder
	for text != "" {
		c, width := text[0], 1
		switch {
		case c == quote && (len(text) == 1 || strings.IndexByte(spaces, text[1]) >= 0):
			return b.String(), text[1:], nil
		case c == quote:
			return "", "", errUnbalanced
		case quote == '\'' && strings.HasPrefix(text, `\'`):
			c = '\''
			width = 2
		case quote == '"' && c == '\\' && len(text) > 1:
			c, width = unescape(text)
		}
		b.WriteByte(c)
		text = text[width:]
	}
	return "", "", errUnbalanced
}

// unescape decodes the escape that text starts with.
func unescape(text string) (c byte, width int) {
	if text[1] == 'x' && len(text) >= 4 {
		if n, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
