package console

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" \ here`: `plain "text" \ here`,
		"élan 日本 \ufffd":      "élan 日本 \ufffd",
		"joined\u200demoji":   "joined\u200demoji",
		"a\nb\r\t\x00\x7f":    `a\nb\r\t\x00\x7f`,
		"\x1b[2J\u009b":       `\x1b[2J\u009b`,
		"\xff\xc3":            `\xff\xc3`,
		"\u202e\u2028":        `\u202e\u2028`,
	} {
		assert.Equal(t, want, Escape(text))
	}
}

func TestResultsAreEscapedOnlyOnATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{false: "a\x1b\nb\nc\nd\n", true: `a\x1b\nb` + "\nc\nd\n"} {
		var stdout strings.Builder
		c := New(&stdout, io.Discard)
		c.stdoutIsTerminal = terminal
		c.Line("a\x1b\nb")
		c.Lines("c\nd\n")
		require.NoError(t, c.Flush())
		assert.Equal(t, want, stdout.String())
	}
}

func TestFlushReportsALostResult(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	c := New(writer, io.Discard)
	c.Line("result")
	assert.ErrorIs(t, c.Flush(), io.ErrClosedPipe)
}

func TestAnErrorIsOneLine(t *testing.T) {
	var stderr strings.Builder
	New(io.Discard, &stderr).Error(errors.New("two\nlines"))
	assert.Equal(t, `error: two\nlines`+"\n", stderr.String())
}

func TestANoteErasesAndRedrawsThePrompt(t *testing.T) {
	var screen strings.Builder
	c := New(io.Discard, &screen)
	c.stderrIsTerminal = true
	c.SetPrompt(func() { screen.WriteString("> ") })
	c.Note("first")
	c.SetPrompt(nil)
	c.Note("second")
	assert.Equal(t, eraseLine+"first\n> second\n", screen.String())
}

func TestLogLines(t *testing.T) {
	var stderr strings.Builder
	c := New(io.Discard, &stderr)
	log := c.Logger(false)
	log.Debug("hidden")
	log.Info("moved\n3 keys", "event", "move", "keys", 3)
	log.With("peer", "bear:713").WithGroup("move").Warn("stalled", "id", 7)
	log.Error("lost")
	c.Logger(true).Debug("shown")
	c.Drain()

	const clock = `\d\d:\d\d:\d\d\.\d{3} `
	assert.Regexp(t, "^"+
		clock+`moved\\n3 keys\n`+
		clock+`warning: stalled peer=bear:713 move.id=7\n`+
		clock+`warning: lost\n`+
		clock+`shown\n$`, stderr.String())
}

func TestJSONLines(t *testing.T) {
	var stderr strings.Builder
	c := New(io.Discard, &stderr)
	c.SetJSON(true)
	c.Logger(false).Debug("hidden")
	c.Logger(false).Info("moved\n\xff\u009b", "event", "move", "keys", 3)
	c.Note("hello")
	c.Error(io.EOF)
	assert.Equal(t, `{"level":"INFO","msg":"moved\\n\\xff\\u009b","event":"move","keys":3}
{"level":"INFO","msg":"hello","event":"note"}
{"level":"ERROR","msg":"EOF","event":"error"}
`, regexp.MustCompile(`"time":"[^"]+",`).ReplaceAllString(stderr.String(), ""))
}
