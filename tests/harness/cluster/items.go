package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Store is a client of a cluster or of one server.
type Store interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	MultiGet(ctx context.Context, keys []string) ([]string, error)
}

// PutAndGet writes a key and reads it back. It returns an error instead of
// failing the test, so that any goroutine may call it.
func PutAndGet(ctx context.Context, kv Store, key, value string) error {
	if err := kv.Put(ctx, key, value); err != nil {
		return err
	}
	got, err := kv.Get(ctx, key)
	if err == nil && got != value {
		return fmt.Errorf("%s is %.40q, want %.40q", key, got, value)
	}
	return err
}

// RequireItems fails the test unless every key has its value.
func RequireItems(t testing.TB, kv Store, items map[string]string) {
	t.Helper()
	const batch = 10_000
	require.NotEmpty(t, items)
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(items)), batch) {
		values, err := kv.MultiGet(Context(t), keys)
		require.NoError(t, err)
		require.Len(t, values, len(keys))
		for i, key := range keys {
			// Equal would print a value of many megabytes whole.
			require.True(t, values[i] == items[key], "%q is %.40q, want %.40q", key, values[i], items[key])
		}
	}
}

// Unzip returns the items as MultiPut takes them.
func Unzip(items map[string]string) (keys, values []string) {
	keys = slices.Sorted(maps.Keys(items))
	for _, key := range keys {
		values = append(values, items[key])
	}
	return keys, values
}
