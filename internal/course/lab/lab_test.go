package lab

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/sim/trace"
)

// The puzzles need the lab's own build, so tests/integration/browser solves them.

func inLab(t *testing.T, test func(*testing.T, *Lab)) {
	synctest.Test(t, func(t *testing.T) {
		l, err := Start()
		require.NoError(t, err)
		defer l.Close()
		l.Do("")
		test(t, l)
	})
}

func do(t *testing.T, l *Lab, actions ...string) (step Step) {
	t.Helper()
	for _, action := range actions {
		step = l.Do(action)
		require.Empty(t, step.Refusal, action)
	}
	return step
}

func rowsOf(step Step, key string) (rows []string) {
	for _, s := range step.Scene.Servers {
		for _, row := range s.Rows {
			if row.Key == key {
				rows = append(rows, fmt.Sprintf("%s %s %s", s.Host, row.Phase, row.Value))
			}
		}
	}
	return rows
}

func TestAMoveShowsEachPhase(t *testing.T) {
	inLab(t, func(t *testing.T, l *Lab) {
		var seen []string
		for step := do(t, l, "x move bee K K"); !step.AtRest; {
			require.Less(t, len(seen), 30)
			seen = append(seen, strings.Join(rowsOf(step, "kiwi"), ", "))
			step = do(t, l, "step")
		}
		assert.Equal(t, []string{
			"ant serving 4",
			"ant copying 4",
			"ant copying 4, bee staged 4",
			"ant frozen 4, bee staged 4",
			"bee staged 4",
		}, slices.Compact(seen))
		assert.Equal(t, []string{"bee serving 4"}, rowsOf(do(t, l, ""), "kiwi"))
	})
}

func TestADroppedReplyIsAnsweredFromTheRecord(t *testing.T) {
	inLab(t, func(t *testing.T, l *Lab) {
		reply := do(t, l, "x append kiwi 2", "step").Messages[0]
		require.Equal(t, "done: append kiwi+=2", reply.Text)
		step := do(t, l, "drop "+reply.ID, "check")
		var story []string
		for _, e := range step.Stories["kiwi"] {
			story = append(story, e.Host+" "+e.Text)
		}
		assert.Subset(t, story, []string{
			"ant applies append kiwi+=2, but the reply does not arrive",
			"ant has a record of append kiwi+=2, and answers from that",
			"x get kiwi returned 42",
		})
	})
}

func TestACrashIsNamedAsTheCauseOfALoss(t *testing.T) {
	inLab(t, func(t *testing.T, l *Lab) {
		assert.Len(t, do(t, l, "crash bee").Scene.Servers, 2)
		step := do(t, l, "check")
		require.Len(t, step.Violations, 1)
		assert.Contains(t, step.Violations[0].Summary, `get pear at bee returned "not found"`)
		assert.Contains(t, step.Violations[0].Meaning, "bee crashed with pear in its memory")
	})
}

func TestACheckNamesTheKeysThatItCouldNotRead(t *testing.T) {
	inLab(t, func(t *testing.T, l *Lab) {
		assert.Empty(t, do(t, l, "check").Unread)

		// This stands for a student's server that does not answer yet.
		defer l.network.Block("x", "bee")()
		step := do(t, l, "check")
		assert.Empty(t, step.Violations)
		assert.Equal(t, []string{"pear"}, step.Unread)
	})
}

func TestBadActionsAreRefusedAndChangeNothing(t *testing.T) {
	inLab(t, func(t *testing.T, l *Lab) {
		for action, why := range map[string]string{
			"x":                                "the commands are: get KEY",
			"x help":                           "the commands are: get KEY",
			"x mvoe":                           "unknown command",
			"x put kiwi":                       "usage: put KEY VALUE...",
			"x move dog A Z":                   "the servers are ant, bee, cat",
			`x put "two words" 1`:              "reads no quotes",
			"x get " + strings.Repeat("k", 25): "up to 24 bytes",
			"x multiget a b c d e f g h i j":   "room for 12 keys",
			"deliver ant-bee-chunk-1":          "not in flight",
			"crash controller":                 "the servers are",
			"restart ant":                      "ant is running",
			"cut ant ant":                      "two different hosts",
			"mend ant bee":                     "not cut",
			"dance with a bee":                 "not an action",
		} {
			step := l.Do(action)
			assert.Contains(t, step.Refusal, why, action)
			assert.Empty(t, step.Entries, action)
		}
	})
}

// Only a crash may cost the real cluster a key, whatever else the learner does.
// A seed fixes the choices but not the order of goroutines, so no number of actions
// is sure to finish a move. Each run goes on until two have finished, and then
// orders more in haste, so that the check begins with moves under way.
func TestNoScheduleGetsAWrongAnswer(t *testing.T) {
	for seed := range uint64(40) {
		inLab(t, func(t *testing.T, l *Lab) {
			learner := randomLearner{lab: l, random: rand.New(rand.NewPCG(seed, 0)), step: l.Do("")}
			for l.journal.Count("", "move-sent") < 2 {
				require.Less(t, learner.actions, 10_000, "seed %d: the moves do not finish", seed)
				learner.actPatiently()
			}
			for range 150 {
				learner.actHastily()
			}
			step := do(t, l, "check")
			require.Empty(t, step.Violations, "seed %d", seed)
			require.True(t, step.AtRest, "seed %d", seed)
			require.Empty(t, step.Unread, "seed %d", seed)
			require.True(t, slices.ContainsFunc(step.Entries, func(e trace.Entry) bool { return strings.HasPrefix(e.Text, "get kiwi returned") }))
		})
	}
}

type randomLearner struct {
	lab     *Lab
	random  *rand.Rand
	step    Step // the latest
	actions int
}

// actPatiently lets a move finish: it orders no other meanwhile, and soon mends a cut.
func (r *randomLearner) actPatiently() {
	switch {
	case r.step.AtRest:
		r.move()
	case len(r.step.Cuts) > 0 && r.random.IntN(20) == 0:
		r.do("mend " + strings.Join(r.step.Cuts[0][:], " "))
	default:
		r.disturb()
	}
}

// actHastily orders moves so often that most are overtaken by the next.
func (r *randomLearner) actHastily() {
	if r.random.IntN(20) == 0 {
		r.move()
	} else {
		r.disturb()
	}
}

func (r *randomLearner) move() { r.do("x move " + r.pick(serverHosts...) + " K K") }

// disturb makes a call, causes a fault or takes a step.
func (r *randomLearner) disturb() {
	switch choice := r.random.IntN(19); {
	case choice < 3:
		r.do(r.pick(clientHosts...) + r.pick(" get kiwi", " delete kiwi", fmt.Sprintf(" put kiwi %d", r.actions), fmt.Sprintf(" append kiwi (%d)", r.actions)))
	case choice < 4:
		r.do(r.pick("wait", r.pick("cut ", "mend ", "mend ")+r.pick("ant ", "bee ")+r.pick(controllerHost, "x", "cat")))
	case choice < 9 && len(r.step.Messages) > 0:
		r.do(r.pick("deliver ", "delay ", "resume ", "drop ", "repeat ") + r.step.Messages[r.random.IntN(len(r.step.Messages))].ID)
	default:
		r.do("step")
	}
}

func (r *randomLearner) do(action string) {
	r.step = r.lab.Do(action) // Some are refused.
	r.actions++
}

func (r *randomLearner) pick(from ...string) string { return from[r.random.IntN(len(from))] }
