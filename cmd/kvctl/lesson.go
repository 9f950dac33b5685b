package main

import (
	"errors"
	"fmt"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/lesson"
)

const aboutLesson = `
Learn sharding from short experiments, each on a real cluster in this process.
Without a NAME, list the lessons in the order to take them. On a terminal, a
lesson asks what you expect before it shows you, and ends at a prompt on its own
cluster. Enter takes the next step, and Ctrl-C stops. On a pipe, a lesson runs
straight through.`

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
	if repl.Interactive() {
		return runAtTerminal(out, l)
	}
	ctx := cli.ServiceSignals().First // A closed pipe, too, must let the lesson clean up.
	err := l.Run(ctx, out, nil)
	if err != nil && ctx.Err() != nil {
		return errors.New("the lesson was interrupted")
	}
	return err
}
