package repl

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipeReadsWholeLines(t *testing.T) {
	long := strings.Repeat("x", 128<<10) // ends exactly where the buffer does
	p := newPipe(strings.NewReader("\ufeffone\r\n\n"+long+"\r\na\rb\n"+long), len(long))
	for _, want := range []string{"one", "", long, "a\rb", long} {
		line, err := p.readLine()
		require.NoError(t, err)
		assert.Equal(t, want, line)
	}
	_, err := p.readLine()
	assert.ErrorIs(t, err, io.EOF)
}

func TestPipeSkipsAllOfALongLine(t *testing.T) {
	p := newPipe(strings.NewReader(strings.Repeat("x", 200_000)+"\nnext\n"), 10)
	_, err := p.readLine()
	require.ErrorIs(t, err, errLineTooLong)
	line, err := p.readLine()
	require.NoError(t, err)
	assert.Equal(t, "next", line)
}

func TestPipeReportsAFailedRead(t *testing.T) {
	_, err := newPipe(iotest.ErrReader(io.ErrClosedPipe), 10).readLine()
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
