package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/peterh/liner"
	"golang.org/x/term"

	"shardkv/internal/cli/console"
)

// ctrlCMeaning is what Ctrl-C does at the prompt, where it is a key and not a
// signal.
type ctrlCMeaning int

const (
	ctrlCClearsLine ctrlCMeaning = iota
	ctrlCEndsInput
)

// An editor reads lines from a terminal, with history and completion.
type editor struct {
	liner  *liner.State
	out    *console.Console
	prompt string
	ctrlC  ctrlCMeaning
	plain  bool // liner has left the editing to the system

	mu        sync.Mutex
	prompting bool
	closed    bool
}

func (s *Shell) openEditor(ctx context.Context, ctrlC ctrlCMeaning) *editor {
	state := liner.NewLiner()
	state.SetCtrlCAborts(true)
	state.SetTabCompletionStyle(liner.TabPrints)
	state.SetWordCompleter(func(line string, cursor int) (head string, endings []string, tail string) {
		runes := []rune(line)
		head, endings = s.commands.complete(ctx, string(runes[:cursor]))
		if len(endings) == 0 {
			// The tab may have been pasted, and liner would drop it.
			head, endings = string(runes[:cursor]), []string{"\t"}
		}
		return head, endings, string(runes[cursor:])
	})
	return &editor{liner: state, out: s.out, prompt: s.prompt(), ctrlC: ctrlC}
}

func (e *editor) readLine() (string, error) {
	if !e.beginPrompt() {
		return "", io.EOF
	}
	e.plain = e.plain || !e.canEdit()
	line, err := e.liner.Prompt(e.prompt)
	e.endPrompt()

	switch {
	case errors.Is(err, liner.ErrPromptAborted) && e.ctrlC == ctrlCClearsLine:
		e.out.Note("(To end, type exit or press Ctrl-D.)")
		return "", nil
	case errors.Is(err, io.EOF):
		fmt.Println() // Ctrl-D leaves the cursor after the prompt
	case errors.Is(err, liner.ErrInternal):
		// Liner fails so when Enter comes in the middle of an escape sequence.
		fmt.Println()
		return "", fmt.Errorf("%w: a key sent a sequence that the prompt does not know; type the line again", errLineGarbled)
	case err != nil:
	case e.plain:
		err = checkNotCut(line)
	case strings.ContainsRune(line, utf8.RuneError):
		// Liner puts this character in place of each byte that is not UTF-8.
		err = fmt.Errorf(`%w: it is not UTF-8; set the terminal to UTF-8, or write escapes, as in "\xe9" or "\ufffd"`, errLineGarbled)
	case strings.TrimSpace(line) != "":
		e.liner.AppendHistory(line)
	}
	return line, err
}

// canEdit repeats liner's own test, whose result liner does not tell. Once the
// test has failed, liner never edits again.
func (e *editor) canEdit() bool {
	const leastRoom = 10 // the columns that liner wants after the prompt
	columns, _, err := term.GetSize(int(os.Stdout.Fd()))
	return err == nil && liner.TerminalSupported() && columns >= len(e.prompt)+leastRoom
}

func (e *editor) beginPrompt() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.prompting = !e.closed
	if e.prompting && liner.TerminalSupported() {
		e.out.SetPrompt(redrawPrompt)
	}
	return e.prompting
}

func (e *editor) endPrompt() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.prompting = false
	e.out.SetPrompt(nil)
	if e.closed {
		// A prompt that outlived close, because Enter was pressed while a
		// server drained, has just turned the echo off again.
		_ = e.liner.Close()
	}
}

// close restores the terminal, also in the middle of a prompt.
func (e *editor) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.out.SetPrompt(nil)
	_ = e.liner.Close() // it fails only if the terminal has gone
	if e.prompting {
		fmt.Println()
	}
}
