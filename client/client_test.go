package client_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/tests/harness/cluster"
)

func TestAnyBytesComeBackExactly(t *testing.T) {
	keys := []string{"two words", "日本", "\xff\xfe", "a\x00b", "\r\n", strings.Repeat("k", common.MaxKeyBytes)}
	for b := range 256 {
		keys = append(keys, string([]byte{byte(b)}))
	}
	values := append([]string{""}, keys[:len(keys)-1]...)
	forBothClients(t, func(t *testing.T, kv store) {
		require.NoError(t, kv.MultiPut(t.Context(), keys, values))
		got, err := kv.MultiGet(t.Context(), keys)
		require.NoError(t, err)
		assert.Equal(t, values, got)

		require.NoError(t, kv.Append(t.Context(), "\x00\x00", "\xff"))
		require.NoError(t, kv.Append(t.Context(), "\x00\x00", "\x00"))
		old, err := kv.Delete(t.Context(), "\x00\x00")
		require.NoError(t, err)
		assert.Equal(t, "\xff\x00", old)
	})
}

func TestTheLastValueOfARepeatedKeyWins(t *testing.T) {
	forBothClients(t, func(t *testing.T, kv store) {
		keys := []string{"a", "z", "a", "z", "a"}
		require.NoError(t, kv.MultiPut(t.Context(), keys, []string{"1", "2", "3", "4", "5"}))
		got, err := kv.MultiGet(t.Context(), keys)
		require.NoError(t, err)
		assert.Equal(t, []string{"5", "4", "5", "4", "5"}, got)
	})
}

func TestEmptyBatchesSucceed(t *testing.T) {
	forBothClients(t, func(t *testing.T, kv store) {
		require.NoError(t, kv.MultiPut(t.Context(), nil, nil))
		got, err := kv.MultiGet(t.Context(), nil)
		require.NoError(t, err)
		assert.Empty(t, got)
	})
}

func TestAWritePastALimitChangesNothing(t *testing.T) {
	tooLarge := strings.Repeat("x", common.MaxValueBytes+1)
	tooMany := slices.Repeat([]string{"a"}, common.MaxBatchKeys+1)
	forBothClients(t, func(t *testing.T, kv store) {
		for name, batch := range map[string][2][]string{
			"empty key":       {{"a", ""}, {"1", "2"}},
			"long key":        {{"a", tooLarge[:common.MaxKeyBytes+1]}, {"1", "2"}},
			"large value":     {{"a", "z"}, {"1", tooLarge}},
			"too few values":  {{"a", "z"}, {"1"}},
			"too many values": {{"a"}, {"1", "2"}},
			"too many keys":   {tooMany, tooMany},
			"too many bytes":  {{"a", "b", "y", "z"}, slices.Repeat([]string{tooLarge[1:]}, 4)},
		} {
			assertKind(t, client.ErrInvalid, kv.MultiPut(t.Context(), batch[0], batch[1]), name)
		}
		assertKind(t, client.ErrInvalid, kv.Append(t.Context(), "a", tooLarge))
		_, err := kv.MultiGet(t.Context(), tooMany)
		assertKind(t, client.ErrInvalid, err)
		_, err = kv.Get(t.Context(), "")
		assertKind(t, client.ErrInvalid, err)
		_, err = kv.Get(t.Context(), "a")
		assertKind(t, client.ErrNotFound, err)
	})
}

func TestTheLargestValueIsStoredAndCannotGrow(t *testing.T) {
	kv, ctx := twoServers(t).Client, cluster.Context(t)
	largest := strings.Repeat("0123456789abcdef", common.MaxValueBytes/16)
	require.NoError(t, kv.Put(ctx, "a", largest))
	assertKind(t, client.ErrInvalid, kv.Append(ctx, "a", "x"))
	got, err := kv.Get(ctx, "a")
	require.NoError(t, err)
	assert.True(t, got == largest)

	_, err = kv.MultiGet(ctx, slices.Repeat([]string{"a"}, common.MaxBatchBytes/common.MaxValueBytes))
	assertKind(t, client.ErrInvalid, err)
}

func TestTheLargestNumberOfKeysIsOneCall(t *testing.T) {
	kv, ctx := twoServers(t).Client, cluster.Context(t)
	keys := make([]string, common.MaxBatchKeys)
	for i := range keys {
		keys[i] = fmt.Sprint("az"[i%2:][:1], i%10)
	}
	require.NoError(t, kv.MultiPut(ctx, keys, keys))
	got, err := kv.MultiGet(ctx, keys)
	require.NoError(t, err)
	assert.True(t, slices.Equal(keys, got))
}
