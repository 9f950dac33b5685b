package client_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/server"
	"shardkv/tests/harness/cluster"
)

func standalone(t *testing.T) *client.SimpleClient {
	s, err := server.Start(t.Context(), server.Options{Listen: "0"})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return cluster.DialServer(t, s.Addr())
}

func TestConditions(t *testing.T) {
	kv := standalone(t)
	const other = client.Tag(1)
	for name, c := range map[string]struct {
		of                   func(current client.Tag) client.Condition
		ifPresent, ifMissing bool
	}{
		"none":      {func(client.Tag) client.Condition { return client.Condition{} }, true, true},
		"exists":    {func(client.Tag) client.Condition { return client.Condition{Exists: true} }, true, false},
		"absent":    {func(client.Tag) client.Condition { return client.Condition{Absent: true} }, false, true},
		"both":      {func(client.Tag) client.Condition { return client.Condition{Exists: true, Absent: true} }, false, false},
		"match":     {func(tag client.Tag) client.Condition { return client.Condition{Match: []client.Tag{other, tag}} }, true, false},
		"mismatch":  {func(client.Tag) client.Condition { return client.Condition{Match: []client.Tag{other, 0}} }, false, false},
		"not this":  {func(tag client.Tag) client.Condition { return client.Condition{NoneMatch: []client.Tag{tag}} }, false, true},
		"not other": {func(client.Tag) client.Condition { return client.Condition{NoneMatch: []client.Tag{other, 0}} }, true, true},
	} {
		tag, replaced, err := kv.PutIf(t.Context(), name, "old", client.Condition{})
		require.NoError(t, err)
		require.False(t, replaced)
		for key, holds := range map[string]bool{name: c.ifPresent, name + " missing": c.ifMissing} {
			before, err := kv.GetItems(t.Context(), []string{key})
			require.NoError(t, err)
			old, err := kv.Swap(t.Context(), key, "new", c.of(tag))
			assert.Equal(t, before[0], old, key)
			now, _ := kv.Get(t.Context(), key)
			assert.Equal(t, holds, now == "new", key)
			if !holds {
				assert.ErrorIs(t, err, client.ErrConditionFailed, key)
				assert.ErrorIs(t, kv.DeleteIf(t.Context(), key, c.of(tag)), client.ErrConditionFailed, key)
			}
		}
	}
}

func TestTagsNeverComeBack(t *testing.T) {
	kv := standalone(t)
	seen := map[client.Tag]bool{}
	for range 100 {
		tag, _, err := kv.PutIf(t.Context(), "key", "same", client.Condition{Absent: true})
		require.NoError(t, err)
		items, err := kv.StatItems(t.Context(), []string{"key", "missing"})
		require.NoError(t, err)
		require.Equal(t, []client.Item{{Found: true, Size: 4, Tag: tag}, {}}, items)
		require.NoError(t, kv.DeleteIf(t.Context(), "key", client.Condition{Match: []client.Tag{tag}}))
		seen[tag] = true
	}
	assert.Len(t, seen, 100)
}

func TestIncrement(t *testing.T) {
	kv := standalone(t)
	for _, c := range []struct {
		value string
		delta int64
		want  string
		err   error
	}{
		{"5", -7, "-2", nil},
		{"5", 0, "5", nil},
		{"-1", math.MinInt64 + 1, "-9223372036854775808", nil},
		{"-1", math.MinInt64, "-1", client.ErrOverflow},
		{"1", math.MaxInt64, "1", client.ErrOverflow},
		{"", 1, "", client.ErrNotInteger},
		{"01", 1, "01", client.ErrNotInteger},
		{"+1", 1, "+1", client.ErrNotInteger},
	} {
		require.NoError(t, kv.Put(t.Context(), "n", c.value))
		_, err := kv.Increment(t.Context(), "n", c.delta)
		assert.ErrorIs(t, err, c.err, c)
		value, _ := kv.Get(t.Context(), "n")
		assert.Equal(t, c.want, value, c)
	}
}

func TestUnchangedHoldsOnlyUntilTheNextWrite(t *testing.T) {
	kv := standalone(t)
	for _, state := range []string{"absent", "present"} {
		items, err := kv.GetItems(t.Context(), []string{"key"})
		require.NoError(t, err)
		_, _, err = kv.PutIf(t.Context(), "key", "first", items[0].Unchanged())
		require.NoError(t, err, state)
		_, _, err = kv.PutIf(t.Context(), "key", "second", items[0].Unchanged())
		require.ErrorIs(t, err, client.ErrConditionFailed, state)
	}
}
