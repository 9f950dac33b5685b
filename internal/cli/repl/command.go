package repl

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"shardkv/internal/cli"
)

// Unlimited is the MaxArgs of a command that takes a list.
const Unlimited = math.MaxInt

// An Action carries out a command. Args are the words after its name.
type Action func(ctx context.Context, args []string) error

// A Command is one thing that a user can type.
type Command struct {
	Name    string // in lower case
	Args    string // as help shows them: "KEY VALUE..."
	Summary string

	MinArgs, MaxArgs int
	Run              Action

	// Complete, if set, lists the words that may follow args.
	Complete func(ctx context.Context, args []string) []string

	// Split, if set, cuts the rest of the line in place of the function Split.
	Split func(text string) ([]string, error)

	// Block, if set, governs the lines after this command. One command at most has it.
	Block *Block
}

func (c Command) usage() string {
	return strings.TrimSpace(c.Name + " " + c.Args)
}

func (c Command) checkCount(args []string) error {
	switch {
	case len(args) < c.MinArgs:
		return cli.UsageError("too few arguments; usage: " + c.usage())
	case len(args) > c.MaxArgs:
		return cli.UsageError("too many arguments; usage: " + c.usage())
	}
	return nil
}

// Commands is a program's vocabulary, in the order that help shows it.
type Commands []Command

// Help describes the commands, a line each.
func (commands Commands) Help() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, command := range commands {
		_, _ = fmt.Fprintf(table, "  %s\t%s\n", command.usage(), command.Summary)
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

func (commands Commands) names() []string {
	names := make([]string, len(commands))
	for i, command := range commands {
		names[i] = command.Name
	}
	return names
}

func (commands Commands) find(name string) (Command, error) {
	i := slices.IndexFunc(commands, func(c Command) bool { return strings.EqualFold(c.Name, name) })
	switch {
	case i >= 0:
		return commands[i], nil
	case strings.Contains(name, "\x00"):
		return Command{}, cli.UsageError(fmt.Sprintf("unknown command %.40q; if the input is UTF-16 with no byte-order mark, save it as UTF-8", name))
	case strings.HasPrefix(name, "-"):
		return Command{}, cli.UsageError(fmt.Sprintf("unknown command %.40q; flags come before the address", name))
	default:
		return Command{}, cli.UsageError(fmt.Sprintf("unknown command %.40q; help lists the commands", name))
	}
}

// resolve finds the command that words call, and checks how many they are.
func (commands Commands) resolve(words []string) (Command, error) {
	command, err := commands.find(words[0])
	if err != nil {
		return Command{}, err
	}
	return command, command.checkCount(words[1:])
}

// split cuts a line into words. A blank line or a comment has none.
func (commands Commands) split(line string) ([]string, error) {
	if commands.endsLinesWithCR(line) {
		return nil, fmt.Errorf(`%w: %.40q has CR for a line end; save the script with LF or CRLF, or write a value's CR as "\r"`, errLineGarbled, line)
	}
	name, rest := cutPlain(strings.TrimLeft(line, blanks))
	if strings.HasPrefix(name, "#") {
		return nil, nil
	}
	if command, err := commands.find(name); err == nil && command.Split != nil {
		args, err := command.Split(rest)
		return append([]string{name}, args...), err
	}
	return Split(line)
}

// endsLinesWithCR reports whether text is really several lines. A CR may be part
// of a value, but hardly one that is followed by a command, or by nothing.
func (commands Commands) endsLinesWithCR(text string) bool {
	_, rest, found := strings.Cut(text, "\r")
	if !found {
		return false
	}
	for line := range strings.SplitSeq(rest, "\r") {
		name, _ := cutPlain(strings.TrimLeft(line, blanks))
		isCommand := slices.ContainsFunc(commands, func(c Command) bool { return strings.EqualFold(c.Name, name) })
		if isCommand || name == "" {
			return true
		}
	}
	return false
}
