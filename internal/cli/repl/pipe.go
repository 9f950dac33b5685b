package repl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	reader *bufio.Reader
	limit  int
}

func newPipe(input io.Reader, limit int) pipe {
	// A byte-order mark selects UTF-16. Without one, the bytes stay as they are.
	text := transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	return pipe{reader: bufio.NewReaderSize(text, 64<<10), limit: limit}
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
	// Scripts that were joined may each have brought a byte-order mark.
	return strings.TrimPrefix(line.String(), byteOrderMark), nil
}
