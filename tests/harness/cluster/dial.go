package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
)

// Dial returns a new client of a controller's cluster, closed when the test ends.
func Dial(t testing.TB, controller string, options ...client.Option) *client.ShardKvClient {
	t.Helper()
	c, err := client.Dial(t.Context(), controller, options...)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// DialServer returns a new client of one server, closed when the test ends.
func DialServer(t testing.TB, server string, options ...client.Option) *client.SimpleClient {
	t.Helper()
	c, err := client.DialServer(t.Context(), server, options...)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}
