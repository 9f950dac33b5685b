package repl

import (
	"context"
	"os"
	"time"

	"golang.org/x/term"
)

// foregroundPoll is how soon the prompt appears after fg. A shell sends no
// signal to a job that was already running.
const foregroundPoll = 200 * time.Millisecond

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
