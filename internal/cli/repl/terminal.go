package repl

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// foregroundPoll is how soon the prompt appears after fg. A shell sends no
// signal to a job that was already running.
const foregroundPoll = 200 * time.Millisecond

// plainLineBytes is all that Linux keeps of a line, unless the program edits the
// line itself. It drops the rest without a word.
const plainLineBytes = 4095

// A plainTerminal reads lines that the system has edited.
type plainTerminal struct{ *pipe }

func (t plainTerminal) readLine() (string, error) {
	line, err := t.pipe.readLine()
	if err != nil {
		return "", err
	}
	return line, checkNotCut(line)
}

// checkNotCut refuses a line that the system may have cut short.
func checkNotCut(line string) error {
	if len(line) >= plainLineBytes {
		return fmt.Errorf("%w: this terminal passes on at most %d bytes; pipe the command in", errLineTooLong, plainLineBytes-1)
	}
	return nil
}

// Interactive reports whether a person is there to read a banner and a prompt.
func Interactive() bool {
	return stdinIsTerminal() && term.IsTerminal(int(os.Stdout.Fd()))
}

func stdinIsTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd()))
}

// awaitForeground keeps a program that was started with & off the terminal:
// the system would stop it at the first touch. It is false if ctx ends first.
func awaitForeground(ctx context.Context) bool {
	for inBackground() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(foregroundPoll):
		}
	}
	return true
}
