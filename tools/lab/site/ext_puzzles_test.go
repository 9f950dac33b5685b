package site

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryPuzzleStillApplies(t *testing.T) {
	sources, err := flawedSources("../../..")
	require.NoError(t, err)
	for _, p := range puzzles {
		assert.Equal(t, 1, strings.Count(sources[p.Flaw.File], `isPuzzle("`+p.Name+`")`), p.Name)
	}
}
