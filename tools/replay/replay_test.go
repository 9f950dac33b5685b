//go:build !race

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/flawed"
)

func TestAFailureIsFoundRepeatedAndExplained(t *testing.T) {
	program := flawed.FaultTests(t, "../..")
	r, err := newRunner(t.Context(), program, t.TempDir())
	require.NoError(t, err)

	var found strings.Builder
	seed, err := search(r, 2, 3*time.Minute, &found)
	require.ErrorIs(t, err, errSeedFails)
	assert.Contains(t, found.String(), fmt.Sprintf("\tmake replay SEED=%d\n", seed))

	var first, second strings.Builder
	require.ErrorIs(t, replay(r, seed, program.ID(), &first), errSeedFails)
	require.ErrorIs(t, replay(r, seed, program.ID(), &second), errSeedFails)
	require.Equal(t, first.String(), second.String())

	events, explanation, _ := strings.Cut(first.String(), "--- FAIL")
	assert.Greater(t, strings.Count(events, "\n"), 100)
	const mostLines = 45
	assert.Less(t, strings.Count(explanation, "\n"), mostLines, explanation)

	// In some seeds the flaw spoils only a transaction or a follower. Which they are depends on the build.
	wrongKey := regexp.MustCompile(`the calls on (\S+) are not linearizable`)
	for seed := 0; !wrongKey.MatchString(explanation); seed++ {
		require.Less(t, seed, 20, "no seed has a wrong answer about a plain key")
		var printed strings.Builder
		_, err := r.run(seed, &printed)
		require.NoError(t, err)
		_, explanation, _ = strings.Cut(printed.String(), "--- FAIL")
	}
	assert.Less(t, strings.Count(explanation, "\n"), mostLines, explanation)
	key := wrongKey.FindStringSubmatch(explanation)
	assert.Regexp(t, `sends move \d+'s last chunk, with(out| the deletion of)? `+regexp.QuoteMeta(key[1]), explanation)
	t.Log(explanation)
}

func TestBadSeedsAreRefusedBeforeAnythingIsBuilt(t *testing.T) {
	for _, seed := range []string{"-1", "seven", "1.5", "2147483648", ""} {
		assert.ErrorContains(t, run([]string{seed}, 0, 0), "is not a seed")
	}
}
