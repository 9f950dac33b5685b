// Package lesson holds the experiments of kvctl lesson, a file each.
//
// A lesson is a script for a stage. It runs real servers on loopback, shows only
// results that it has just seen, and fails if they are not what its text claims.
package lesson

import (
	"context"
	"fmt"

	"shardkv/internal/cli/console"
)

// A Lesson answers one question.
type Lesson struct {
	Name     string
	Question string

	script func(*stage) handOver
	read   string // the file to read next
	toSee  string // what is in it
}

// All returns the lessons, in the order to take them. A problem comes before its solution.
func All() []Lesson {
	return []Lesson{ranges, lostWrite, move, retries, ring, failover, hotKeys, transactions}
}

// Run gives the lesson. If learner is nil, it runs straight through and asks nothing.
// Whatever the lesson started has stopped when Run returns.
func (l Lesson) Run(ctx context.Context, out *console.Console, learner Learner) error {
	s := &stage{ctx: ctx, out: out, learner: learner}
	s.say("Lesson %s: %s", l.Name, l.Question)
	ending := l.script(s)
	s.say("Read next: %s, %s.", l.read, l.toSee)
	all := All()
	for i, earlier := range all[:len(all)-1] {
		if earlier.Name == l.Name {
			s.say("Next lesson: kvctl lesson %s", all[i+1].Name)
		}
	}
	if learner != nil {
		s.yourTurn(ending)
	}
	s.strike()
	if s.err != nil {
		return fmt.Errorf("the lesson stopped: %w", s.err)
	}
	return nil
}
