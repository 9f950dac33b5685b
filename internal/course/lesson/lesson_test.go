package lesson

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/internal/cli/console"
	"shardkv/shardcontroller"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func straightThrough(context.Context) error { return nil }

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
		err := l.Run(t.Context(), console.New(&printed, io.Discard), straightThrough)
		text := printed.String()
		require.NoError(t, err, text)

		assert.Contains(t, text, "####", "a picture of the keyspace")
		assert.Regexp(t, `^[ -~\n]*$`, text, "plain text")
		assert.NotRegexp(t, `.{81}`, text, "fits a terminal")
		assert.NotContains(t, text, "%!")
		assert.Contains(t, text, "Read next: "+l.read)
		assert.FileExists(t, filepath.Join("../../..", l.read))
		assert.Contains(t, string(manual), "| `"+l.Name+"` | "+l.Question+" |")
	})
}

func TestAnInterruptedLessonLeavesNothingBehind(t *testing.T) {
	forEach(t, All(), func(t *testing.T, l Lesson) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var printed strings.Builder
		out := console.New(&printed, io.Discard)
		err := l.Run(ctx, out, func(context.Context) error { interrupt(); return nil })
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotContains(t, printed.String(), "Read next")
		assert.ErrorIs(t, l.Run(ctx, out, straightThrough), context.Canceled, "interrupted before it starts")
	})
}

func TestAFalseClaimStopsALesson(t *testing.T) {
	wrong := Lesson{script: func(s *stage) {
		c := s.startCluster(shardcontroller.Options{}, "ant")
		s.inOneGo(func() {
			c.run("move ant 0 Z")
			c.run("put fig 1")
			c.expect("get fig", "Got value: 2")
			s.say("As you see, it is 2.")
		})
	}}
	var printed strings.Builder
	err := wrong.Run(t.Context(), console.New(&printed, io.Discard), straightThrough)
	assert.ErrorContains(t, err, `"get fig" would print "Got value: 2"`)
	assert.True(t, strings.HasSuffix(printed.String(), "client> get fig\n  Got value: 1\n"), printed.String())
}

func TestAHeldMoveIsOverBeforeItsReaderPauses(t *testing.T) {
	over, tired := false, errors.New("tired")
	l := Lesson{script: func(s *stage) {
		s.inOneGo(func() {
			s.step("Copy")
			over = true
		})
	}}
	err := l.Run(t.Context(), console.New(io.Discard, io.Discard), func(context.Context) error {
		assert.True(t, over)
		return tired
	})
	assert.ErrorIs(t, err, tired)
}
