package repl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxLineBytes bounds a piped line. It has room for the largest value with
// every byte escaped, and for the largest multiput as plain text.
const MaxLineBytes = 128 << 20

const byteOrderMark = "\ufeff"

var errLineTooLong = errors.New("the line is too long")

// A pipe reads lines without a prompt. The line editor would cut them at 4,096
// bytes, and a bufio.Scanner cannot go on after one that is too long.
type pipe struct {
	reader *bufio.Reader
	limit  int
}

func newPipe(input io.Reader, limit int) pipe {
	return pipe{reader: bufio.NewReaderSize(input, 64<<10), limit: limit}
}

func (p pipe) readLine() (string, error) {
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
	return strings.TrimPrefix(line.String(), byteOrderMark), nil
}
