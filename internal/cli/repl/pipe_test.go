package repl

import (
	"errors"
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

func TestPipeRefusesALineOfBrokenUTF16(t *testing.T) {
	for story, script := range map[string]string{
		"half of a pair, little-endian": "\xff\xfe" + "a\x00\n\x00" + "b\x00\x3d\xd8\n\x00" + "c\x00",
		"half of a pair, big-endian":    "\xfe\xff" + "\x00a\x00\n" + "\xde\x00\x00b\x00\n" + "\x00c",
	} {
		p := newPipe(strings.NewReader(script), 100)
		for _, want := range []string{"a", "", "c"} {
			line, err := p.readLine()
			assert.Equal(t, want, line, story)
			assert.Equal(t, want == "", errors.Is(err, errLineGarbled), story)
		}
	}
	_, err := newPipe(strings.NewReader("\xff\xfea\x00b"), 100).readLine()
	assert.ErrorContains(t, err, "not valid UTF-16", "the script is cut in the middle of a character")
}

func TestPipeKeepsWhatOnlyLooksBroken(t *testing.T) {
	for script, want := range map[string]string{
		"\xff\xfe" + "\xfd\xff" + "\x3d\xd8\x00\xde": "\ufffd\U0001f600",
		"put key \xe9": "put key \xe9",
		"x":            "x",
	} {
		line, err := newPipe(iotest.OneByteReader(strings.NewReader(script)), 100).readLine()
		require.NoError(t, err)
		assert.Equal(t, want, line)
	}
}
