package repl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"shardkv/internal/cli/charset"
)

// MaxLineBytes bounds a piped line. It has room for the largest value with
// every byte escaped, and for the largest multiput as plain text.
const MaxLineBytes = 128 << 20

const byteOrderMark = "\ufeff"

// After either of these errors, the next line can still be read.
var (
	errLineTooLong = errors.New("the line is too long")
	errLineGarbled = errors.New("the line was not run")
)

// A pipe reads lines without a prompt. The line editor would cut them at 4,096
// bytes, and a bufio.Scanner cannot go on after one that is too long.
type pipe struct {
	reader  *bufio.Reader
	limit   int
	started bool
	isUTF16 bool
}

const pipeBufferBytes = 64 << 10

func newPipe(input io.Reader, limit int) *pipe {
	return &pipe{reader: bufio.NewReaderSize(input, pipeBufferBytes), limit: limit}
}

// start looks for the byte-order mark of UTF-16. Without one, the bytes stay as they are.
func (p *pipe) start() error {
	mark, err := p.reader.Peek(2)
	if len(mark) == 0 {
		return err
	}
	orders := map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian}
	if order, found := orders[string(mark)]; found {
		p.reader = bufio.NewReaderSize(charset.ToUTF8(p.reader, unicode.UTF16(order, unicode.IgnoreBOM)), pipeBufferBytes)
		p.isUTF16 = true
	}
	p.started = true
	return nil
}

func (p *pipe) readLine() (string, error) {
	if !p.started {
		if err := p.start(); err != nil {
			return "", err
		}
	}
	var line strings.Builder
	length := 0
	for more := true; more; {
		part, isPrefix, err := p.reader.ReadLine()
		if err != nil && (length == 0 || !errors.Is(err, io.EOF)) {
			return "", err
		}
		// The rest of a refused line is skipped, or it would run as a command.
		length += len(part)
		if length <= p.limit {
			line.Write(part)
		}
		more = isPrefix
	}
	if length > p.limit {
		return "", fmt.Errorf("%w: %d bytes, and the limit is %d; split it into several commands", errLineTooLong, length, p.limit)
	}
	if p.isUTF16 && !utf8.ValidString(line.String()) {
		return "", fmt.Errorf("%w: %.40q is not valid UTF-16; repair it, and save the script again", errLineGarbled, strings.ToValidUTF8(line.String(), "?"))
	}
	// Scripts that were joined may each have brought a byte-order mark.
	return strings.TrimPrefix(line.String(), byteOrderMark), nil
}
