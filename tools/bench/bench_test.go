package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysAreDistinctAndEven(t *testing.T) {
	keys, seen, moving := keyset{usualPrefix, usualKeys}, map[string]bool{}, 0
	for i := range keys.count {
		if seen[keys.key(i)] = true; keys.key(i) < keys.bound(movingShare) {
			moving++
		}
	}
	assert.Len(t, seen, keys.count)
	assert.InEpsilon(t, movingShare*usualKeys, moving, 0.02)
	assert.Len(t, newStamp(1).value(keys.key(1)), 100)
}

func TestRatiosArePairedByRound(t *testing.T) {
	var rounds [][2]figures
	for _, pair := range [][2]float64{{10, 10}, {40, 20}, {90, 30}} {
		rounds = append(rounds, [2]figures{{pause: pair[0]}, {pause: pair[1]}})
	}
	for goal, want := range map[goal]string{
		{pause, 1, 0}:   "met",
		{pause, 1.5, 0}: "met, not in every round",
		{pause, 0, 1.5}: "MISSED, not in every round",
		{pause, 0, 0.5}: "MISSED",
		{pause, 0, 0}:   "",
	} {
		c := compare(goal, rounds)
		_, outcome := c.verdict()
		assert.Equal(t, want, outcome)
		assert.Equal(t, []float64{1, 2, 3}, []float64{c.Lowest, c.Ratio, c.Highest})
	}
}

// A cheat acknowledges writes that it drops, and answers with whatever it is told to.
type cheat struct {
	store
	answer func(key string) string
}

func (c cheat) Get(_ context.Context, key string) (string, error) { return c.answer(key), nil }
func (c cheat) Put(context.Context, string, string) error         { return nil }

func TestACheatIsCaught(t *testing.T) {
	keys := keyset{usualPrefix, usualKeys}
	try := func(writes float64, answer func(string) string) error {
		_, err := traffic{callers: 1, writes: writes}.during(cheat{answer: answer}, keys, newStamp(1), 1, func() error { return nil })
		return err
	}
	require.NoError(t, try(0, newStamp(0).value))
	assert.ErrorContains(t, try(1, newStamp(0).value), "was acknowledged")
	assert.ErrorContains(t, try(0, func(string) string { return newStamp(0).value(keys.key(0)) }), "wrong value")
}
