package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/course"
)

func graded(t *testing.T, c *checker) (results course.Results) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "results.json")
	require.NoError(t, c.grade(t.Context(), path))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &results))
	return results
}

func TestAMishapCostsOnlyItsOwnPoints(t *testing.T) {
	c, output := newChecker(t, "graded")
	c.limit = 1500 * time.Millisecond
	results := graded(t, c)

	assert.Equal(t, 7, results.Score)
	assert.Equal(t, course.Mark{Name: "TestPassesLater", Number: "2.6", Score: 4, MaxScore: 4}, results.Tests[6])
	for _, want := range []string{
		`Part 1: Good\n +3/3 +test_passes\n`,
		`0/1 +TestHangs\n +stuck: test timed out after 3s: p/p_test.go:\d+ waits \(sleep\)\n`,
		`0/1 +TestPanics\n +panic: out of cheese`,
		`0/1 +TestExits\n +the test did not run to its end\n`,
		`0/1 +TestSkips\n.*too hard\n`,
		`0/1 +TestUnwritten\n +not written yet: f in p/p.go; see part 2 of HANDOUT.md\n`,
		`0/1 +TestFails\n +two and two make four\n`,
		`0/1 +TestPassesLast\n +not run until the first 2 stages have full marks\n`,
		`Score: 7 of 14\.`,
	} {
		assert.Regexp(t, want, output.String())
	}
}

func TestOneGradedTestRunsByItsName(t *testing.T) {
	c, output := newChecker(t, "graded")
	assert.True(t, c.check(t.Context(), []string{"TestPassesLater"}))
	assert.Regexp(t, `^PASS .* p TestPassesLater\n1 passed, 0 failed\n$`, output.String())
}

func TestAStageRunsByItsNumber(t *testing.T) {
	c, output := newChecker(t, "graded")
	assert.True(t, c.check(t.Context(), []string{"stage4"}))
	assert.Regexp(t, `^PASS .* p TestPassesLast\n1 passed, 0 failed\n$`, output.String())
}

func TestCodeThatDoesNotBuildScoresNothing(t *testing.T) {
	c, output := newChecker(t, "graded")
	require.NoError(t, os.WriteFile(filepath.Join(c.root, "p", "p.go"), []byte("package p\n\nvar _ = missingName\n"), 0o644))
	results := graded(t, c)

	assert.Zero(t, results.Score)
	assert.Len(t, results.Tests, 9)
	assert.Contains(t, results.Output, "undefined: missingName")
	assert.Contains(t, output.String(), "undefined: missingName")
}
