package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newChecker returns a checker for a sample module, and what it prints.
func newChecker(t *testing.T, sample string) (*checker, *strings.Builder) {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", sample+".txtar"))
	require.NoError(t, err)
	root := t.TempDir()
	require.NoError(t, txtar.Write(archive, root))
	output := new(strings.Builder)
	return &checker{root: root, limit: time.Minute, report: report{out: output}}, output
}

func TestEveryOutcomeIsReported(t *testing.T) {
	c, output := newChecker(t, "mixed")
	assert.False(t, c.check(t.Context(), nil))

	for _, want := range []string{
		`PASS .* good TestInItsDirectory\n`,
		`PASS .* good FuzzSeeds\n`,
		`PASS .* good Example\n`,
		`SKIP .* good TestSkips .*no moon tonight`,
		`SKIP .* good TestParent/child .*too young`,
		`FAIL .* bad TestFails\n.*\n.*two and two made five`,
		`FAIL .* bad TestExitsEarly\n`,
		`FAIL .* broken\n(.*\n)*.*undefined: missingName`,
		`\n4 passed, 3 failed, 2 skipped\n$`,
	} {
		assert.Regexp(t, want, output.String())
	}
	assert.NotContains(t, output.String(), "noise from a passing test")
}

func TestUnknownSuiteFails(t *testing.T) {
	c, output := newChecker(t, "mixed")
	assert.False(t, c.check(t.Context(), []string{"5C"}))
	assert.Regexp(t, `no suite "5C".*\n0 passed, 1 failed\n$`, output.String())
}

func TestMissingCompilerTurnsOffRaceDetector(t *testing.T) {
	t.Setenv("CC", filepath.Join(t.TempDir(), "missing"))
	c, output := newChecker(t, "mixed")
	c.detectRaceDetector(t.Context())
	assert.False(t, c.race)
	assert.Contains(t, output.String(), "without the race detector")
}

func TestTimeLimitEndsChildren(t *testing.T) {
	c, output := newChecker(t, "hang")
	c.limit = 2 * time.Second
	childEnded := watchChild(t, c.root, func() {})

	assert.False(t, c.check(t.Context(), nil))
	assert.Contains(t, output.String(), "stuck: test timed out after 2s")
	require.Eventually(t, childEnded.Load, 10*time.Second, 10*time.Millisecond)
}

func TestInterruptEndsChildren(t *testing.T) {
	c, output := newChecker(t, "hang")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	childEnded := watchChild(t, c.root, interrupt)

	assert.False(t, c.check(ctx, nil))
	assert.Contains(t, output.String(), "interrupted")
	require.Eventually(t, childEnded.Load, 10*time.Second, 10*time.Millisecond)
}

// watchChild follows the child of the "hang" sample through the pipe that it holds open.
func watchChild(t *testing.T, root string, started func()) (ended *atomic.Bool) {
	t.Helper()
	pipe := filepath.Join(root, "alive")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ended = new(atomic.Bool)
	go func() {
		alive, err := os.Open(pipe) // Blocks until the child opens the other end.
		if err != nil {
			return
		}
		defer alive.Close()
		started()
		_, err = io.Copy(io.Discard, alive)
		ended.Store(err == nil)
	}()
	return ended
}

func TestTestsThatExcludeTheRaceDetectorRunOnceWithoutIt(t *testing.T) {
	c, output := newChecker(t, "norace")
	c.all = true
	c.detectRaceDetector(t.Context())
	assert.False(t, c.check(t.Context(), nil))
	assert.Regexp(t, `PASS .* TestAlways\n(.*\n)*FAIL .* TestSlow\n(.*\n)*1 passed, 1 failed\n$`, output.String())
}

func TestLongSuitesRunOnlyWhenAllAreWanted(t *testing.T) {
	c, output := newChecker(t, "long")
	assert.True(t, c.check(t.Context(), nil))
	assert.Regexp(t, `make check-all(.*\n)*PASS .* toolshed TestQuick\n1 passed, 0 failed\n$`, output.String())

	c, output = newChecker(t, "long")
	c.all = true
	assert.False(t, c.check(t.Context(), nil))
	assert.Regexp(t, `FAIL .* tools/slow TestLong\n(.*\n)*1 passed, 1 failed\n$`, output.String())
}
