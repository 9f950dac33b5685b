package course

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/server"
	"shardkv/tests/harness/cluster"
)

func TestGetServer(t *testing.T) {
	c := cluster.Start(t)
	first, second := c.AddServer(), c.AddServer()

	// Until a range is assigned, its keys have no server.
	_, ok := c.Config().GetServer("apple")
	assert.False(t, ok)

	c.Move(first.Addr(), "[0, G]")
	c.Move(second.Addr(), "[H, M], [Y, Z]")
	c.Wait()
	config := c.Config()
	direct := map[string]*client.SimpleClient{
		first.Addr():  cluster.DialServer(t, first.Addr()),
		second.Addr(): cluster.DialServer(t, second.Addr()),
	}

	for key, want := range map[string]string{
		"apple": first.Addr(), // Ranges ignore case.
		"Apple": first.Addr(),
		"gzzz":  first.Addr(),  // An upper bound covers every key that starts with it,
		"h":     second.Addr(), // and the next shard begins right after.
		"zebra": second.Addr(), // A server may have several shards.
		"#tag":  first.Addr(),  // What sorts before 0 belongs with 0,
		"日本":    second.Addr(), // and what sorts after Z, with Z.
	} {
		owner, ok := config.GetServer(key)
		assert.True(t, ok, key)
		assert.Equal(t, want, owner, key)

		// The servers agree: the owner takes the key, and the other refuses it.
		for name, kv := range direct {
			if err := kv.Put(t.Context(), key, "value"); name == want {
				assert.NoError(t, err, key)
			} else {
				assert.ErrorIs(t, err, client.ErrWrongServer, key)
			}
		}
	}

	// A key in the gap between M and Y has no server, and a client says so.
	_, ok = config.GetServer("pear")
	assert.False(t, ok)
	assert.ErrorIs(t, c.Client.Put(t.Context(), "pear", "value"), client.ErrNoOwner)
}

func TestJoinLeave(t *testing.T) {
	c := cluster.Start(t)

	// A server joins by itself when it starts.
	leaver, stayer := c.AddServer(), c.AddServer()
	requireQuery(t, c, layout{leaver.Addr(): "", stayer.Addr(): ""})

	// Asking a server to join when it has joined is harmless.
	c.Move(leaver.Addr(), "[0, Z]")
	require.NoError(t, c.Client.Put(t.Context(), "apple", "red"))
	require.NoError(t, leaver.Join(t.Context()))
	requireQuery(t, c, layout{leaver.Addr(): "[0, Z]", stayer.Addr(): ""})

	// A server that leaves hands over its keys with its shards, and stays out.
	require.NoError(t, leaver.Leave(cluster.Context(t)))
	c.Wait()
	requireQuery(t, c, layout{stayer.Addr(): "[0, Z]"})
	assert.Equal(t, items{"apple": "red"}, stored(stayer))
	assert.Empty(t, stored(leaver))

	// It can join again, with no shards.
	require.NoError(t, leaver.Join(t.Context()))
	requireQuery(t, c, layout{leaver.Addr(): "", stayer.Addr(): "[0, Z]"})

	// Shutting down leaves too, and returns only when the keys are safe.
	require.NoError(t, stayer.Shutdown(cluster.Context(t)))
	requireQuery(t, c, layout{leaver.Addr(): "[0, Z]"})
	value, err := c.Client.Get(t.Context(), "apple")
	require.NoError(t, err)
	assert.Equal(t, "red", value)

	// The last server has nobody to give its keys to, and says so without waiting for one.
	ctx := cluster.Context(t)
	assert.ErrorContains(t, leaver.Shutdown(ctx), "lost 1 key")
	assert.NoError(t, ctx.Err())
}

func TestProcessConfig(t *testing.T) {
	c := cluster.Start(t)
	toServers := newGate(func(address string) bool { return address != c.Controller.Addr() })
	source := c.AddServer(func(options *server.Options) { options.Network = toServers })
	left, right := c.AddServer(), c.AddServer()
	c.Move(source.Addr(), "[0, Z]")
	fruit := items{"apple": "red", "Apple": "green", "kiwi": "brown", "lemon": "yellow", "plum": "purple"}
	for key, value := range fruit {
		require.NoError(t, c.Client.Put(t.Context(), key, value))
	}
	require.Equal(t, fruit, stored(source))

	// The source learns of a move from the configuration that it polls for, and
	// begins one to each owner, even while the other is stuck.
	c.Move(left.Addr(), "[A, K]")
	c.Move(right.Addr(), "[P, Z]")
	cluster.Await(t, "two moves to be open at once", func() bool { return len(status(t, c).Moves) == 2 })

	// Until a key has moved, Query leads a new client to its holder.
	value, err := cluster.Dial(t, c.Controller.Addr()).Get(t.Context(), "plum")
	require.NoError(t, err)
	assert.Equal(t, "purple", value)

	// The source sends each key to its owner, and keeps only what is still its own.
	toServers.open()
	c.Wait()
	assert.Equal(t, items{"apple": "red", "Apple": "green", "kiwi": "brown"}, stored(left))
	assert.Equal(t, items{"lemon": "yellow"}, stored(source))
	assert.Equal(t, items{"plum": "purple"}, stored(right))

	// It refuses a key that it gave away. "Not found" would be a lie.
	_, err = cluster.DialServer(t, source.Addr()).Get(t.Context(), "apple")
	assert.ErrorIs(t, err, client.ErrWrongServer)

	// The client follows the keys to their new server.
	require.NoError(t, c.Client.Append(t.Context(), "apple", " and ripe"))
	old, err := c.Client.Delete(t.Context(), "kiwi")
	require.NoError(t, err)
	assert.Equal(t, "brown", old)

	// Keys that move back have their newest values, and a deleted one stays deleted.
	c.Move(source.Addr(), "[0, Z]")
	c.Wait()
	assert.Equal(t, items{"apple": "red and ripe", "Apple": "green", "lemon": "yellow", "plum": "purple"}, stored(source))
	assert.Empty(t, stored(left))
	assert.Empty(t, stored(right))
}

func status(t *testing.T, c *cluster.Cluster) client.Status {
	t.Helper()
	now, err := c.Client.Status(t.Context())
	require.NoError(t, err)
	return now
}

// items maps keys to their values.
type items = map[string]string

// stored returns what is in a server's own store.
func stored(s *server.Server) items {
	return maps.Collect(s.All())
}
