package lesson

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
)

// A prompt is the REPL of a client program, with a lesson at the keyboard.
type prompt struct {
	*stage
	name    string
	shell   *repl.Shell
	printed strings.Builder
}

// newPrompt calls dial to connect the client, and to learn what it can do.
func (s *stage) newPrompt(name string, dial func(*commands.Client, *console.Console) (repl.Commands, error)) *prompt {
	p := &prompt{stage: s, name: name}
	if !s.ok(nil) {
		return p
	}
	out := console.New(&p.printed, io.Discard)
	client := commands.NewClient(out)
	vocabulary, err := dial(client, out)
	if err == nil {
		s.atEnd(client.Close)
	}
	s.ok(err)
	p.shell = repl.New(out, name, vocabulary)
	return p
}

// exec returns what a line prints. It leaves the stage alone.
func (p *prompt) exec(line string) (string, error) {
	p.printed.Reset()
	words, err := repl.Split(line)
	if err == nil {
		err = p.shell.Exec(p.ctx, words)
	}
	return strings.TrimSuffix(p.printed.String(), "\n"), err
}

// try shows a command and its result, which may be an error.
func (p *prompt) try(line string) (string, error) {
	if !p.ok(nil) {
		return "", p.err
	}
	p.show("%s> %s", p.name, line)
	result, err := p.exec(line)
	if result != "" {
		p.show("%s", result)
	}
	if err != nil {
		p.show("error: %v", err)
	}
	return result, err
}

// run types a command that must succeed, and returns what it printed.
func (p *prompt) run(format string, args ...any) string {
	result, err := p.try(fmt.Sprintf(format, args...))
	p.ok(err)
	return result
}

// expect types a command whose result the lesson's text relies on.
func (p *prompt) expect(line, want string) {
	p.check(p.run("%s", line) == want, fmt.Sprintf("%q would print %q", line, want))
}

// expectError types a command that must fail in the given way.
func (p *prompt) expectError(line string, kind error) {
	_, err := p.try(line)
	p.check(errors.Is(err, kind), fmt.Sprintf("%q would fail with %q", line, kind))
}

// begin types a command that prints nothing, and does not wait for it. The
// channel gets its outcome, at the latest when the lesson closes the client.
func (p *prompt) begin(line string) <-chan error {
	outcome := make(chan error, 1)
	p.show("%s> %s", p.name, line)
	if p.ok(nil) {
		go func() {
			_, err := p.exec(line)
			outcome <- err
		}()
	}
	return outcome
}
