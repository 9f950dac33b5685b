// Package repl reads commands from a terminal or a pipe, and runs them.
//
// A person at a terminal gets a prompt, history and completion. A pipe gets
// results only, and an exit status that says whether every command worked.
package repl

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"shardkv/internal/cli/console"
)

// errExit is how the exit command ends the loop.
var errExit = errors.New("exit")

// A Shell runs a program's commands, and help and exit besides.
type Shell struct {
	out      *console.Console
	name     string
	commands Commands
	block    Block
}

// New returns a shell whose prompt is "name> ".
func New(out *console.Console, name string, commands Commands) *Shell {
	s := &Shell{out: out, name: name, block: blockOf(commands)}
	s.commands = slices.Concat(commands, Commands{
		{
			Name: "help", Args: "[COMMAND]", Summary: "describe the commands, or one of them",
			MaxArgs: 1, Run: s.help, Complete: OneOf(commands.names()...),
		},
		{
			Name: "exit", Summary: "end this program",
			Run: func(context.Context, []string) error { return errExit },
		},
	})
	return s
}

// prompt has a star while a block is open, as psql's has during a transaction.
func (s *Shell) prompt() string {
	if s.block.IsOpen() {
		return s.name + "*> "
	}
	return s.name + "> "
}

// Check reports an unknown command or a wrong number of arguments, and runs
// nothing. No words are no mistake.
func (s *Shell) Check(words []string) error {
	if len(words) == 0 {
		return nil
	}
	_, err := s.commands.resolve(words)
	return err
}

// Exec runs one command whose words are already split, as a program's
// arguments are.
func (s *Shell) Exec(ctx context.Context, words []string) error {
	if err := s.execWords(ctx, words); !errors.Is(err, errExit) {
		return err
	}
	return nil
}

func (s *Shell) execLine(ctx context.Context, line string) error {
	words, err := s.commands.split(line)
	if err != nil {
		s.block.Failed("")
		return err
	}
	return s.execWords(ctx, words)
}

func (s *Shell) execWords(ctx context.Context, words []string) error {
	if len(words) == 0 {
		return nil
	}
	command, err := s.commands.resolve(words)
	if err == nil {
		err = s.block.Admit(command.Name)
	}
	if err == nil {
		err = command.Run(ctx, words[1:])
	}
	if err != nil {
		s.block.Failed(command.Name)
	}
	return cmp.Or(err, s.out.Flush())
}

func (s *Shell) help(_ context.Context, args []string) error {
	shown := s.commands
	if len(args) == 1 {
		command, err := s.commands.find(args[0])
		if err != nil {
			return err
		}
		shown = Commands{command}
	}
	s.out.Lines(shown.Help())
	return nil
}
