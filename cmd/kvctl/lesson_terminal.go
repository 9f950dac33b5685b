package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/lesson"
)

// A terminal is the lesson.Learner at this process's keyboard.
type terminal struct {
	keyboard  *bufio.Reader
	exploring atomic.Bool
}

func runAtTerminal(out *console.Console, l lesson.Lesson) error {
	learner := &terminal{keyboard: bufio.NewReader(os.Stdin)}
	ctx, stop := cli.ClientSignals()
	defer stop()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		<-interrupts
		if !learner.exploring.Load() { // At the prompt, Ctrl-C ends only a command.
			stop()
		}
	}()
	err := l.Run(ctx, out, learner)
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		out.Line("")
		return nil // The reader has had enough.
	}
	return err
}

// An Enter that is read this soon was pressed before its prompt.
const typedAhead = 20 * time.Millisecond

func (t *terminal) Ask(ctx context.Context, prompt string) (string, error) {
	fmt.Print(prompt)
	prompted := time.Now()
	var line string
	typed := make(chan error, 1)
	go func() { // A read cannot be interrupted, so it may end with the process.
		var err error
		line, err = t.keyboard.ReadString('\n')
		typed <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-typed:
		if err == nil && time.Since(prompted) < typedAhead {
			fmt.Println() // The terminal echoed this Enter earlier, so the cursor is still behind the prompt.
		}
		return line, err
	}
}

func (t *terminal) Pause(ctx context.Context) error {
	const eraseTwoLines = "\x1b[2A\x1b[J"
	_, err := t.Ask(ctx, "\n(Enter goes on, Ctrl-C stops) ")
	if err == nil && os.Getenv("TERM") != "dumb" {
		fmt.Print(eraseTwoLines)
	}
	return err
}

func (t *terminal) Explore(ctx context.Context, shell *repl.Shell) error {
	t.exploring.Store(true)
	return shell.Run(ctx)
}
