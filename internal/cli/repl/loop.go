package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"shardkv/internal/cli"
)

// A lineReader is a pipe or a line editor.
type lineReader interface {
	readLine() (string, error)
}

// Run is a client's loop. It ends with its input, on exit, or when ctx is
// cancelled. On a terminal, Ctrl-C abandons one line or one command.
func (s *Shell) Run(ctx context.Context) error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	if !stdinIsTerminal() {
		return s.runPipe(ctx, os.Stdin)
	}
	if Interactive() {
		// Between commands, too, SIGINT must not kill the process: that would
		// leave the terminal without echo.
		ignored := make(chan os.Signal, 1)
		signal.Notify(ignored, os.Interrupt)
		defer signal.Stop(ignored)
	}
	s.converse(ctx, ctrlCClearsLine, func(ctx context.Context, line string) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		return s.execLine(ctx, line)
	})
	return nil
}

// Serve is the loop of a program that serves others. It outlives a stdin that
// is no terminal, and ends on exit, Ctrl-C or Ctrl-D, or when ctx is cancelled.
func (s *Shell) Serve(ctx context.Context) error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	if !stdinIsTerminal() {
		return s.servePipe(ctx, os.Stdin)
	}
	s.converse(ctx, ctrlCEndsInput, s.execLine)
	return nil
}

func (s *Shell) runPipe(ctx context.Context, input io.Reader) error {
	failed, end := s.loop(ctx, newPipe(input, MaxLineBytes), s.execLine)
	switch {
	case ctx.Err() != nil:
		return errors.New("stopped before the input ended; the remaining commands were not run")
	case !errors.Is(end, io.EOF) && !errors.Is(end, errExit):
		return end
	case failed:
		return cli.ErrReported
	}
	return nil
}

func (s *Shell) servePipe(ctx context.Context, input io.Reader) error {
	failed, end := s.loop(ctx, newPipe(input, MaxLineBytes), s.execLine)
	// A stdin that cannot be read, such as the one nohup leaves, has ended too.
	if !errors.Is(end, errExit) {
		<-ctx.Done()
	}
	if failed {
		return cli.ErrReported
	}
	return nil
}

// converse takes commands from a person, who has seen every error and needs no
// exit status to tell of them.
func (s *Shell) converse(ctx context.Context, ctrlC ctrlCMeaning, exec func(context.Context, string) error) {
	if !awaitForeground(ctx) {
		return
	}
	if !Interactive() {
		_, _ = s.loop(ctx, plainTerminal{newPipe(os.Stdin, MaxLineBytes)}, exec)
		return
	}
	editor := s.openEditor(ctx, ctrlC)
	defer editor.close()
	_, _ = s.loop(ctx, editor, func(ctx context.Context, line string) error {
		err := exec(ctx, line)
		editor.prompt = s.prompt()
		return err
	})
}

// loop runs lines and reports their errors. It returns whether any failed, and
// why it ended.
func (s *Shell) loop(ctx context.Context, input lineReader, exec func(context.Context, string) error) (failed bool, end error) {
	defer func() {
		if err := s.End(); err != nil {
			s.out.Error(err)
			failed = true
		}
	}()
	for ctx.Err() == nil {
		line, err := readLine(ctx, input)
		if err == nil {
			err = exec(ctx, line)
		} else if errors.Is(err, errLineTooLong) || errors.Is(err, errLineGarbled) {
			s.block.Failed("")
		} else {
			return failed, fmt.Errorf("cannot read the input: %w", err)
		}
		if errors.Is(err, errExit) {
			return failed, err
		}
		if err != nil {
			s.out.Error(err)
			failed = true
		}
	}
	return failed, ctx.Err()
}

// readLine gives up when ctx is cancelled. A read of stdin cannot be
// interrupted, so that one is left to end with the process.
func readLine(ctx context.Context, input lineReader) (string, error) {
	type result struct {
		line string
		err  error
	}
	done := make(chan result, 1)
	go func() {
		line, err := input.readLine()
		done <- result{line, err}
	}()
	select {
	case read := <-done:
		return read.line, read.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
