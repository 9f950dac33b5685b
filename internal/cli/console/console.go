// Package console is what a program shows to a person: results on stdout, and
// errors, notes and the log on stderr.
//
// Stored text can hold any bytes, and a terminal obeys some of them. So
// results are escaped on a terminal and exact on a pipe, and stderr is always
// escaped, which also keeps each of its messages on one line.
package console

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// A Console writes whole lines. Results come from one goroutine at a time;
// the methods that write to stderr are safe for concurrent use.
type Console struct {
	stdout           *bufio.Writer
	stdoutIsTerminal bool
	stderr           io.Writer
	stderrIsTerminal bool
	backlog          backlog // the lines on their way to stderr
	json             bool    // stderr is for a program

	mu           sync.Mutex
	redrawPrompt func() // nil unless a prompt is on the screen
}

// New returns a console that writes to the two streams.
func New(stdout, stderr io.Writer) *Console {
	c := &Console{
		stdout:           bufio.NewWriter(stdout),
		stdoutIsTerminal: isTerminal(stdout),
		stderr:           stderr,
		stderrIsTerminal: isTerminal(stderr),
	}
	c.backlog = backlog{write: c.writeStderr, reportDrop: c.reportDrop}
	return c
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Line prints one line of a result. It may stay in a buffer until Flush.
func (c *Console) Line(text string) {
	if c.stdoutIsTerminal {
		text = Escape(text)
	}
	// The buffer remembers a failure, and Flush reports it.
	_, _ = c.stdout.WriteString(text)
	_ = c.stdout.WriteByte('\n')
}

// Lines prints text whose newlines are layout, and not stored data.
func (c *Console) Lines(text string) {
	for line := range strings.Lines(text) {
		c.Line(strings.TrimSuffix(line, "\n"))
	}
}

// Flush writes out the results so far.
func (c *Console) Flush() error {
	if err := c.stdout.Flush(); err != nil {
		return fmt.Errorf("cannot write the result: %w", err)
	}
	return nil
}

// Error reports a failure on stderr, as Note does.
func (c *Console) Error(err error) {
	if c.json {
		jsonLogger(slog.LevelInfo, c.addAndDrain).Error(err.Error(), eventKey, "error")
		return
	}
	c.Note("error: " + err.Error())
}

// Note prints one line on stderr, above the prompt if there is one. Unlike the
// log it waits as Drain does, so that the line keeps its place among the results.
func (c *Console) Note(text string) {
	if c.json {
		jsonLogger(slog.LevelInfo, c.addAndDrain).Info(text, eventKey, "note")
		return
	}
	c.addAndDrain(Escape(text) + "\n")
}

func (c *Console) addAndDrain(line string) {
	c.backlog.add(line)
	c.Drain()
}

// Drain waits until stderr has taken every line so far. In a program that logs, it
// gives up if nobody seems to be reading. A program calls it before it exits.
func (c *Console) Drain() { c.backlog.drain() }

// writeStderr may block for ever, so it holds no lock while it writes.
func (c *Console) writeStderr(line string) {
	if c.promptToRedraw() != nil {
		line = eraseLine + line
	}
	_, _ = io.WriteString(c.stderr, line) // there is nowhere left to report a failure
	if redraw := c.promptToRedraw(); redraw != nil {
		redraw()
	}
}

// promptToRedraw returns nil unless a line on stderr would run into a prompt.
func (c *Console) promptToRedraw() func() {
	if !c.stderrIsTerminal {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.redrawPrompt
}

// SetPrompt says that a prompt is on the screen, and how to draw it again
// after a note has erased it. Nil says that the prompt has gone.
func (c *Console) SetPrompt(redraw func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redrawPrompt = redraw
}
