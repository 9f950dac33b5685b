package course

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/server"
	"shardkv/tests/harness/cluster"
)

// The animals are in no order, and neighbours have different owners. Each of
// the three servers of startZoo owns three.
var (
	animals = []string{"owl", "cat", "lion", "bee", "sheep", "horse", "dog", "pig", "mouse"}
	sounds  = []string{"hoot", "meow", "roar", "buzz", "baa", "neigh", "woof", "oink", "squeak"}
)

func TestMultiget(t *testing.T) {
	c, servers := startZoo(t)
	for i, animal := range animals {
		require.NoError(t, c.Client.Put(t.Context(), animal, sounds[i]))
	}
	requireRequests(t, c, servers, 3, 3, 3)

	// Values come in the order asked, and nine keys cost one request per owner.
	values, err := c.Client.MultiGet(t.Context(), animals)
	require.NoError(t, err)
	assert.Equal(t, sounds, values)
	requireRequests(t, c, servers, 4, 4, 4)

	// A key may be repeated, and a server that owns none of the keys is not asked.
	values, err = c.Client.MultiGet(t.Context(), []string{"pig", "bee", "pig"})
	require.NoError(t, err)
	assert.Equal(t, []string{"oink", "buzz", "oink"}, values)
	requireRequests(t, c, servers, 5, 4, 5)

	// Only unanswered keys are asked for again. This call gets its cat, and only
	// after the cat has changed does it learn that the other two have moved.
	toSecond := newGate(func(address string) bool { return address == servers[1].Addr() })
	delayed := cluster.Dial(t, c.Controller.Addr(), client.WithNetwork(toSecond))
	c.Move(servers[2].Addr(), "[H, M]")
	c.Wait()
	var call errgroup.Group
	call.Go(func() (err error) {
		values, err = delayed.MultiGet(t.Context(), []string{"cat", "lion", "horse"})
		return err
	})
	requireRequests(t, c, servers, 6, 4, 5)
	require.NoError(t, delayed.Put(t.Context(), "cat", "purr"))
	toSecond.open()
	require.NoError(t, call.Wait())
	assert.Equal(t, []string{"meow", "roar", "neigh"}, values, "a key that had been answered was read again")
	require.NoError(t, c.Client.Put(t.Context(), "cat", "meow"))

	// One missing key fails the whole call, and the error names it.
	_, err = c.Client.MultiGet(t.Context(), []string{"cat", "kraken", "owl"})
	assert.ErrorIs(t, err, client.ErrNotFound)
	assert.ErrorContains(t, err, "kraken")

	// So does a key with no owner, with a different error.
	_, err = c.Client.MultiGet(t.Context(), []string{"cat", "zebra"})
	assert.ErrorIs(t, err, client.ErrNoOwner)

	// A client whose configuration is out of date regroups the keys by itself.
	stale := cluster.Dial(t, c.Controller.Addr())
	_, err = stale.MultiGet(t.Context(), animals)
	require.NoError(t, err)
	c.Move(servers[2].Addr(), "[C, L]")
	c.Wait()
	values, err = stale.MultiGet(t.Context(), animals)
	require.NoError(t, err)
	assert.Equal(t, sounds, values)
}

func TestMultiput(t *testing.T) {
	c, servers := startZoo(t)

	// Nine keys cost one request per owner, and each lands there with its own value.
	require.NoError(t, c.Client.MultiPut(t.Context(), animals, sounds))
	requireRequests(t, c, servers, 1, 1, 1)
	assert.Equal(t, items{"bee": "buzz", "cat": "meow", "dog": "woof"}, stored(servers[0]))
	assert.Equal(t, items{"horse": "neigh", "lion": "roar", "mouse": "squeak"}, stored(servers[1]))
	assert.Equal(t, items{"owl": "hoot", "pig": "oink", "sheep": "baa"}, stored(servers[2]))

	// Order is kept, so a repeated key ends with its last value. A server that
	// owns none of the keys is not asked.
	require.NoError(t, c.Client.MultiPut(t.Context(), []string{"cat", "lion", "cat"}, []string{"purr", "growl", "hiss"}))
	requireRequests(t, c, servers, 2, 2, 1)
	afterwards := items{"bee": "buzz", "cat": "hiss", "dog": "woof"}
	assert.Equal(t, afterwards, stored(servers[0]))

	// With a value missing, or a key that has no owner, nothing at all is written.
	assert.Error(t, c.Client.MultiPut(t.Context(), []string{"cat", "dog"}, []string{"moo"}))
	assert.ErrorIs(t, c.Client.MultiPut(t.Context(), []string{"cat", "zebra"}, []string{"moo", "bray"}), client.ErrNoOwner)
	assert.Equal(t, afterwards, stored(servers[0]))

	// A client whose configuration is out of date regroups the keys by itself.
	stale := cluster.Dial(t, c.Controller.Addr())
	require.NoError(t, stale.Put(t.Context(), "bee", "hum"))
	c.Move(servers[1].Addr(), "[C, D]")
	c.Wait()
	require.NoError(t, stale.MultiPut(t.Context(), []string{"dog", "ant"}, []string{"bark", "silence"}))
	assert.Equal(t, items{"ant": "silence", "bee": "hum"}, stored(servers[0]))
	assert.Equal(t, items{"cat": "hiss", "dog": "bark", "horse": "neigh", "lion": "growl", "mouse": "squeak"}, stored(servers[1]))
}

// startZoo starts three servers that share the keys up to S. The rest have no owner.
func startZoo(t *testing.T) (*cluster.Cluster, []*server.Server) {
	t.Helper()
	c := cluster.Start(t)
	var servers []*server.Server
	for _, shard := range []string{"[0, G]", "[H, M]", "[N, S]"} {
		s := c.AddServer()
		c.Move(s.Addr(), shard)
		servers = append(servers, s)
	}
	c.Wait()
	return c, servers
}

// requireRequests checks how many requests each server has served since it
// started. The controller learns that at the server's next poll.
func requireRequests(t *testing.T, c *cluster.Cluster, servers []*server.Server, counts ...uint64) {
	t.Helper()
	want := map[string]uint64{}
	for i, s := range servers {
		want[s.Addr()] = counts[i]
	}
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		status, err := c.Client.Status(t.Context())
		require.NoError(collect, err)
		got := map[string]uint64{}
		for _, s := range status.Servers {
			got[s.Name] = s.Requests
		}
		assert.Equal(collect, want, got)
	}, cluster.Timeout, cluster.Poll)
}
