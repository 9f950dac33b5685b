package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/peterh/liner"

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
		return head, endings, string(runes[cursor:])
	})
	return &editor{liner: state, out: s.out, prompt: s.prompt, ctrlC: ctrlC}
}

func (e *editor) readLine() (string, error) {
	if !e.beginPrompt() {
		return "", io.EOF
	}
	line, err := e.liner.Prompt(e.prompt)
	e.endPrompt()

	switch {
	case errors.Is(err, liner.ErrPromptAborted) && e.ctrlC == ctrlCClearsLine:
		e.out.Note("(To end, type exit or press Ctrl-D.)")
		return "", nil
	case errors.Is(err, io.EOF):
		fmt.Println() // Ctrl-D leaves the cursor after the prompt
	case err == nil && strings.TrimSpace(line) != "":
		e.liner.AppendHistory(line)
	}
	return line, err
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
