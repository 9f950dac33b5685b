package lesson

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/internal/cli/console"
	"shardkv/internal/cli/repl"
	"shardkv/internal/rpc"
	"shardkv/shardcontroller"
	harness "shardkv/tests/harness/cluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A scriptedLearner gives the answers in turn, and then always "a".
type scriptedLearner struct {
	answers []string
	pause   func() error
	asked   func()
	explore func(*repl.Shell)
}

func (l *scriptedLearner) Pause(context.Context) error {
	if l.pause == nil {
		return nil
	}
	return l.pause()
}

func (l *scriptedLearner) Ask(context.Context, string) (answer string, err error) {
	if l.asked != nil {
		l.asked()
	}
	if len(l.answers) == 0 {
		return "a\n", nil
	}
	answer, l.answers = l.answers[0], l.answers[1:]
	return answer + "\n", nil
}

func (l *scriptedLearner) Explore(_ context.Context, shell *repl.Shell) error {
	l.explore(shell)
	return nil
}

// forEach runs all at once, whatever -parallel says, because lessons mostly wait.
func forEach(t *testing.T, lessons []Lesson, test func(*testing.T, Lesson)) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	var running sync.WaitGroup
	for _, l := range lessons {
		running.Go(func() { t.Run(l.Name, func(t *testing.T) { test(t, l) }) })
	}
	running.Wait()
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestEveryLessonBearsOutItsText(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/learn/course.md")
	require.NoError(t, err)
	forEach(t, All(), func(t *testing.T, l Lesson) {
		var printed strings.Builder
		err := l.Run(t.Context(), console.New(&printed, io.Discard), nil)
		text := printed.String()
		require.NoError(t, err, text)

		assert.Contains(t, text, "####", "a picture of the keyspace")
		assert.Regexp(t, `^[ -~\n]*$`, text, "plain text")
		assert.NotRegexp(t, `.{81}`, text, "fits a terminal")
		assert.NotRegexp(t, `%!|Predict:|=>|Your turn`, text)
		assert.Contains(t, text, "Read next: "+l.read)
		assert.FileExists(t, filepath.Join("../../..", l.read))
		assert.Contains(t, string(manual), "| `"+l.Name+"` | "+l.Question+" |")
	})
}

func TestEveryLessonAsksAndEndsAtAPromptWhereItsSuggestionsWork(t *testing.T) {
	// What each lesson's challenge is meant to show.
	outcomes := map[string]string{
		"ranges":       `\nbee  \.{20}#\.{15}  kiwi=3\n(?s:.*)\nkiwi: 3\n$`,
		"lost-write":   `Got value: 200\n.*\nant  #{36}  savings=200\n`,
		"move":         `\nant  x{22}o{14}  dead\nbee  \.{22}h{14}(?s:.*)Got value: 123\n(?s:.*)\nant  #{36}`,
		"retries":      `Got value: xxx\n`,
		"ring":         `\nbee  \.{50}     0 keys, 0%\n`,
		"failover":     `so it serves.\nGot value: ripe\n`,
		"transactions": `\nGot values: 70 delivered\n`,
		"hot-keys":     `\nbee  \.{36}\n(?s:.*)the balancer is paused(?s:.*) to bee`,
	}
	forEach(t, All(), func(t *testing.T, l Lesson) {
		var printed strings.Builder
		var lesson string
		learner := &scriptedLearner{explore: func(shell *repl.Shell) {
			lesson = printed.String()
			_, turn, _ := strings.Cut(lesson, "\nYour turn\n")
			for _, suggestion := range regexp.MustCompile(`(?m)^  (.*)`).FindAllStringSubmatch(turn, -1) {
				ctx, words := harness.Context(t), repl.Fields(suggestion[1])
				require.NoError(t, shell.Exec(ctx, words), suggestion[1])
				// A server reports its load over the last seconds, so a plan made sooner than a
				// person can type still shows the load from before the leave.
				for words[0] == "plan" && strings.HasPrefix(lastLine(printed.String()), "nothing to do") {
					require.NoError(t, rpc.Sleep(ctx, harness.Poll))
					require.NoError(t, shell.Exec(ctx, words))
				}
			}
		}}
		require.NoError(t, l.Run(t.Context(), console.New(&printed, io.Discard), learner), printed.String())

		questions := strings.Count(lesson, "\nPredict: ")
		assert.GreaterOrEqual(t, questions, 2)
		assert.Equal(t, questions, strings.Count(lesson, "\n=> You predicted "))
		assert.Contains(t, lesson, fmt.Sprintf(" of %d predictions", questions))
		assert.NotRegexp(t, `.{81}|%!`, lesson)
		require.Contains(t, outcomes, l.Name)
		assert.Regexp(t, outcomes[l.Name], strings.TrimPrefix(printed.String(), lesson))
	})
}

func lastLine(text string) string {
	text = strings.TrimSuffix(text, "\n")
	return text[strings.LastIndex(text, "\n")+1:]
}

func TestAPredictionComesBeforeItsResultAndIsComparedWithIt(t *testing.T) {
	l := Lesson{script: func(s *stage) handOver {
		c := s.startCluster(shardcontroller.Options{}, "ant")
		s.inOneGo(func() {
			p := s.predict("Which?", "100", "150")
			s.show("the result")
			p.turnedOut("150")
		})
		return handOver{cluster: c.running}
	}}
	for _, c := range []struct {
		answers []string
		want    string
	}{
		{[]string{" B) "}, `=> You predicted "150", and you were right.(?s:.*)1 of 1`},
		{[]string{"150"}, `you were right`},
		{[]string{"a"}, `=> You predicted "100", but the answer is "150".(?s:.*)0 of 1`},
		{[]string{"?"}, `=> The answer is "150".(?s:.*)0 of 1`},
		{[]string{"", "c", "ab", "\x1b[A", "b"}, `you were right`},
	} {
		var printed strings.Builder
		learner := &scriptedLearner{answers: c.answers, explore: func(*repl.Shell) {}, asked: func() {
			assert.True(t, strings.HasSuffix(printed.String(), "Predict: Which?\n\n  a) 100\n  b) 150\n\n"), printed.String())
		}}
		require.NoError(t, l.Run(t.Context(), console.New(&printed, io.Discard), learner))
		assert.Empty(t, learner.answers)
		assert.Regexp(t, "the result\n(?s:.*)"+c.want, printed.String())
	}
}

func TestAnInterruptedLessonLeavesNothingBehind(t *testing.T) {
	forEach(t, All(), func(t *testing.T, l Lesson) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var printed strings.Builder
		out := console.New(&printed, io.Discard)
		err := l.Run(ctx, out, &scriptedLearner{pause: func() error { interrupt(); return nil }})
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotContains(t, printed.String(), "Read next")
		assert.ErrorIs(t, l.Run(ctx, out, nil), context.Canceled, "interrupted before it starts")
	})
}

func TestAFalseClaimStopsALesson(t *testing.T) {
	wrong := Lesson{script: func(s *stage) handOver {
		c := s.startCluster(shardcontroller.Options{}, "ant")
		s.inOneGo(func() {
			c.run("move ant 0 Z")
			c.run("put fig 1")
			c.expect("get fig", "Got value: 2")
			s.say("As you see, it is 2.")
		})
		return handOver{}
	}}
	var printed strings.Builder
	err := wrong.Run(t.Context(), console.New(&printed, io.Discard), nil)
	assert.ErrorContains(t, err, `"get fig" would print "Got value: 2"`)
	assert.True(t, strings.HasSuffix(printed.String(), "client> get fig\n  Got value: 1\n"), printed.String())
}

func TestAHeldMoveIsOverBeforeItsReaderPauses(t *testing.T) {
	over, tired := false, errors.New("tired")
	l := Lesson{script: func(s *stage) handOver {
		s.inOneGo(func() {
			s.step("Copy")
			over = true
		})
		return handOver{}
	}}
	err := l.Run(t.Context(), console.New(io.Discard, io.Discard), &scriptedLearner{pause: func() error {
		assert.True(t, over)
		return tired
	}})
	assert.ErrorIs(t, err, tired)
}
