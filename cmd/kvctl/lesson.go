package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/lesson"
)

const aboutLesson = `
Learn sharding from short experiments, each on a real cluster in this process.
Without a NAME, list the lessons in the order to take them. On a terminal, Enter
takes the next step and Ctrl-C stops. On a pipe, a lesson runs straight through.`

func giveLesson(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl lesson", "[NAME]")
	flags.About = aboutLesson
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	if err := flags.AtMost(1); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		for _, l := range lesson.All() {
			out.Line(fmt.Sprintf("%-11s %s", l.Name, l.Question))
		}
		return nil
	}
	var names []string
	for _, l := range lesson.All() {
		if strings.EqualFold(l.Name, flags.Arg(0)) {
			return runLesson(out, l)
		}
		names = append(names, l.Name)
	}
	return cli.UsageError(fmt.Sprintf("there is no lesson %.40q; choose from %s", flags.Arg(0), strings.Join(names, ", ")))
}

func runLesson(out *console.Console, l lesson.Lesson) error {
	ctx := cli.ServiceSignals().First // A closed pipe, too, must let the lesson clean up.
	if !repl.Interactive() {
		err := l.Run(ctx, out, func(context.Context) error { return nil })
		if err != nil && ctx.Err() != nil {
			return errors.New("the lesson was interrupted")
		}
		return err
	}
	keyboard := bufio.NewReader(os.Stdin)
	err := l.Run(ctx, out, func(ctx context.Context) error { return awaitEnter(ctx, keyboard) })
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		out.Line("")
		return nil // The reader has had enough.
	}
	return err
}

// An Enter that is read this soon was pressed before its prompt.
const typedAhead = 20 * time.Millisecond

func awaitEnter(ctx context.Context, keyboard *bufio.Reader) error {
	const eraseTwoLines = "\x1b[2A\x1b[J"
	fmt.Print("\n(Enter goes on, Ctrl-C stops) ")
	prompted := time.Now()
	pressed := make(chan error, 1)
	go func() { // A read cannot be interrupted, so it may end with the process.
		_, err := keyboard.ReadString('\n')
		pressed <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-pressed:
		if err != nil || os.Getenv("TERM") == "dumb" {
			return err
		}
		if time.Since(prompted) < typedAhead {
			fmt.Println() // The terminal echoed this Enter earlier, so the cursor is still behind the prompt.
		}
		fmt.Print(eraseTwoLines)
		return nil
	}
}
