package load

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysAreDistinctAndEven(t *testing.T) {
	keys, seen, moving := Keyset{Prefix: "key:", Count: 100_000}, map[string]bool{}, 0
	for i := range keys.Count {
		if seen[keys.Key(i)] = true; keys.Key(i) < keys.Bound(0.33) {
			moving++
		}
	}
	assert.Len(t, seen, keys.Count)
	assert.InEpsilon(t, 33_000, moving, 0.02)
	assert.Len(t, NewStamp(1).Value(keys.Key(1)), 100)
}

// A cheat acknowledges writes that it drops, and answers with whatever it is told to.
type cheat struct {
	Store
	answer func(key string) string
}

func (c cheat) Get(_ context.Context, key string) (string, error) { return c.answer(key), nil }
func (c cheat) Put(context.Context, string, string) error         { return nil }

func TestACheatIsCaught(t *testing.T) {
	keys := Keyset{Prefix: "key:", Count: 100_000}
	try := func(writes float64, answer func(string) string) error {
		job := Job{Traffic: Traffic{Callers: 1, Writes: writes}, Keys: keys, Stamp: NewStamp(1), Seed: 1}
		_, err := job.During(cheat{answer: answer}, Sleep(0))
		return err
	}
	require.NoError(t, try(0, NewStamp(0).Value))
	assert.ErrorContains(t, try(1, NewStamp(0).Value), "was acknowledged")
	assert.ErrorContains(t, try(0, func(string) string { return NewStamp(0).Value(keys.Key(0)) }), "wrong value")
}
