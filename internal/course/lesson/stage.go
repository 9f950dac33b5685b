package lesson

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"shardkv/internal/cli/console"
	"shardkv/internal/course/experiment"
)

const (
	textWidth   = 76
	waitTimeout = 30 * time.Second // for anything that a lesson waits for
	poll        = 20 * time.Millisecond
)

// A stage is where a lesson shows things. It remembers the first error, and then
// shows and starts nothing more, so a script need not check after every line.
type stage struct {
	ctx     context.Context
	out     *console.Console
	learner Learner // nil if nobody is there

	err      error
	closers  []func() error
	last     paragraph
	hurrying bool
	backlog  []func() error

	asked, foreseen int  // predictions
	handedOver      bool // The learner has had the cluster, and may have broken it.
}

// A paragraph is a kind of output. A blank line parts one kind from the next.
type paragraph int

const (
	none paragraph = iota
	prose
	transcript
	picture
)

// ok notes err, and reports whether the lesson is still going.
func (s *stage) ok(err error) bool {
	s.err = cmp.Or(s.err, s.ctx.Err(), err)
	return s.err == nil
}

// check stops the lesson unless what it is about to claim is true.
func (s *stage) check(holds bool, claim string) {
	if !holds {
		s.ok(fmt.Errorf("it expected that %s; on a busy machine, try again", claim))
	}
}

// await is check for a claim that is about to become true.
func (s *stage) await(claim string, holds func() bool) {
	for deadline := time.Now().Add(waitTimeout); s.ok(nil) && !holds(); s.sleep(poll) {
		s.check(time.Now().Before(deadline), claim)
	}
}

func (s *stage) sleep(length time.Duration) {
	s.ok(experiment.SleepUntil(s.ctx, time.Now().Add(length)))
}

// say prints a paragraph, whatever the line breaks in its source.
func (s *stage) say(format string, args ...any) {
	s.print(prose, "", wrap(fmt.Sprintf(format, args...)))
}

func wrap(text string) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= textWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// show adds to a transcript of things that happened.
func (s *stage) show(format string, args ...any) {
	s.print(transcript, "  ", strings.Split(fmt.Sprintf(format, args...), "\n"))
}

func (s *stage) print(kind paragraph, indent string, lines []string) {
	s.printLater(kind, indent, func() []string { return lines })
}

// printLater asks for the lines only when their turn has come.
func (s *stage) printLater(kind paragraph, indent string, lines func() []string) {
	apart := s.last != none && (s.last != transcript || kind != transcript)
	s.last = kind
	s.present(func() error {
		if apart {
			s.out.Line("")
		}
		for _, line := range lines() {
			s.out.Line(strings.TrimRight(indent+line, " "))
		}
		return s.out.Flush()
	})
}

// step lets the reader catch up, and then heads the next part.
func (s *stage) step(title string) {
	if s.learner != nil {
		s.present(func() error { return s.learner.Pause(s.ctx) })
	}
	s.print(prose, "", []string{title, strings.Repeat("-", len(title))})
}

func (s *stage) present(output func() error) {
	switch {
	case !s.ok(nil):
	case s.hurrying:
		s.backlog = append(s.backlog, output)
	default:
		s.ok(output())
	}
}

// inOneGo runs a scene to its end, and only then presents it. A move that was
// held while someone reads would time out.
func (s *stage) inOneGo(scene func()) {
	s.hurrying = true
	scene()
	s.hurrying = false
	var failure error
	failure, s.err = s.err, nil // What led up to it is worth seeing.
	for _, output := range s.backlog {
		s.present(output)
	}
	s.backlog = nil
	s.ok(failure)
}

// atEnd has strike call closer.
func (s *stage) atEnd(closer func() error) { s.closers = append(s.closers, closer) }

// strike closes everything, latest first.
func (s *stage) strike() {
	for _, closer := range slices.Backward(s.closers) {
		s.err = cmp.Or(s.err, closer())
	}
}
