package lesson

// This file is what a lesson does only when someone is there to answer.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/cli/commands"
	"shardkv/internal/cli/repl"
	"shardkv/internal/course/experiment"
)

// A Learner is the person at the terminal.
type Learner interface {
	// Pause returns when the learner is ready for the next step.
	Pause(ctx context.Context) error
	// Ask shows prompt, and returns the line that is typed after it.
	Ask(ctx context.Context, prompt string) (string, error)
	// Explore runs a shell until the learner leaves it.
	Explore(ctx context.Context, shell *repl.Shell) error
}

const (
	letters = "abcd"
	noGuess = -1
)

// A prediction is what the learner expects to happen next.
type prediction struct {
	*stage
	choices []string
	guess   int // known only once the question has been presented: see inOneGo
}

// predict puts a question to the learner. Without one, nothing is printed.
func (s *stage) predict(question string, choices ...string) *prediction {
	p := &prediction{stage: s, choices: choices}
	if s.learner == nil {
		return p
	}
	s.say("Predict: %s", question)
	lines := make([]string, len(choices))
	for i, choice := range choices {
		lines[i] = fmt.Sprintf("%c) %s", letters[i], choice)
	}
	s.print(picture, "  ", lines)
	s.present(p.ask)
	return p
}

func (p *prediction) ask() error {
	offered := strings.Split(letters[:len(p.choices)], "")
	last := len(offered) - 1
	prompt := fmt.Sprintf("Type %s or %s, or ? if you cannot say: ", strings.Join(offered[:last], ", "), offered[last])
	p.out.Line("")
	if err := p.out.Flush(); err != nil {
		return err
	}
	// An empty line is no answer: it may be one Enter too many from the step before.
	for {
		line, err := p.learner.Ask(p.ctx, prompt)
		if err != nil {
			return err
		}
		answer := strings.Trim(line, " \t\r\n).")
		is := func(text string) bool { return strings.EqualFold(text, answer) }
		p.guess = max(slices.IndexFunc(offered, is), slices.IndexFunc(p.choices, is))
		if p.guess != noGuess || answer == "?" {
			return nil
		}
	}
}

// turnedOut tells the learner how the prediction compares with the choice that
// came true. The script must just have checked that it did.
func (p *prediction) turnedOut(choice string) {
	if p.learner == nil {
		return
	}
	p.check(slices.Contains(p.choices, choice), "one of the choices would come true")
	p.printLater(prose, "", func() []string {
		p.asked++
		switch {
		case p.guess == noGuess:
			return wrap(fmt.Sprintf("=> The answer is %q.", choice))
		case p.choices[p.guess] == choice:
			p.foreseen++
			return wrap(fmt.Sprintf("=> You predicted %q, and you were right.", choice))
		}
		return wrap(fmt.Sprintf("=> You predicted %q, but the answer is %q.", p.choices[p.guess], choice))
	})
}

// A handOver is the cluster that the learner gets at the end, and what to try on it.
type handOver struct {
	cluster   *experiment.Cluster
	challenge string
	commands  []string
}

// yourTurn ends the lesson at a prompt.
func (s *stage) yourTurn(h handOver) {
	s.step("Your turn")
	s.say("You got %d of %d predictions right. The lesson's cluster is still running. %s", s.foreseen, s.asked, h.challenge)
	s.print(picture, "  ", h.commands)
	s.say("help lists the commands, Tab completes one, and exit ends the lesson.")
	if !s.ok(nil) {
		return
	}
	client := commands.NewClient(s.out)
	vocabulary, err := s.connect(client, s.out, h.cluster)
	if err == nil {
		s.atEnd(client.Close)
	}
	if s.ok(err) {
		s.handedOver = true
		s.out.Line("")
		s.ok(s.learner.Explore(s.ctx, repl.New(s.out, "client", vocabulary)))
	}
}
