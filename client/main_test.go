package client_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"shardkv/tests/harness/cluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A store is either client.
type store interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	Append(ctx context.Context, key, value string) error
	Delete(ctx context.Context, key string) (string, error)
	MultiGet(ctx context.Context, keys []string) ([]string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	Close() error
}

// forBothClients runs test with a client of one server, and of a cluster of two.
func forBothClients(t *testing.T, test func(*testing.T, store)) {
	t.Run("SimpleClient", func(t *testing.T) {
		c := cluster.Start(t)
		only := c.AddServer()
		c.Move(only.Addr(), "[0, Z]")
		c.Wait()
		test(t, cluster.DialServer(t, only.Addr()))
	})
	t.Run("ShardKvClient", func(t *testing.T) { test(t, twoServers(t).Client) })
}

func twoServers(t *testing.T) *cluster.Cluster {
	c := cluster.Start(t)
	c.Move(c.AddServer().Addr(), "[0, M]")
	c.Move(c.AddServer().Addr(), "[N, Z]")
	c.Wait()
	return c
}
