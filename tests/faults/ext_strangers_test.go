package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// Another cluster's process takes the address of one of ours.

// An otherCluster is a controller, and one server that holds every key.
type otherCluster struct {
	controller *shardcontroller.Controller
	server     *server.Server
}

func (w *world) startOtherCluster(controllerHost, serverHost string) (other otherCluster, err error) {
	other.controller, err = shardcontroller.Start(shardcontroller.Options{Listen: name(controllerHost), Network: w.net.Host(controllerHost), Placement: "hash", VirtualNodes: 1})
	if err != nil {
		return other, err
	}
	other.server, err = server.Start(w.within(time.Minute), server.Options{Listen: name(serverHost), Controller: name(controllerHost), Network: w.net.Host(serverHost)})
	if err != nil {
		other.controller.Close()
	}
	return other, err
}

func (o otherCluster) close() {
	o.server.Close()
	o.controller.Close()
}

func (w *world) replaceByOtherCluster(dead, controllerHost, serverHost string) otherCluster {
	w.kill(dead)
	other, err := w.startOtherCluster(controllerHost, serverHost)
	require.NoError(w.t, err)
	return other
}

// stranger has another cluster's server listen at a durable server's address for a while.
func (n *nemesis) stranger(random *rand.Rand) {
	w, host, lasts := n.world, pick(random, n.durable), upTo(random, 2*time.Second)
	if w.machine(host).owner == controller {
		return // A server that started meanwhile would join the stranger.
	}
	n.restart("stranger", []string{host}, 0, func() {
		w.kill(host)
		other, err := w.startOtherCluster("other-"+host, host)
		if assert.NoError(w.t, err) {
			time.Sleep(lasts)
			assert.Empty(w.t, maps.Collect(other.server.All()), "a write reached another cluster")
			other.close()
		}
	})
}

func TestAStrangerAtAServersAddressAnswersNoCall(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.put("key", "ours")
		simple := w.dialServer("a")
		other := w.replaceByOtherCluster("a", "other", "a")

		for _, kv := range []*client.ShardKvClient{w.admin, w.dial("newcomer")} {
			_, getErr := kv.Get(t.Context(), "key")
			_, scanErr := kv.ScanPage(t.Context(), client.PageRequest{})
			_, countErr := kv.Count(t.Context())
			for _, err := range []error{getErr, scanErr, countErr, kv.Put(t.Context(), "key", "astray"), simple.Put(t.Context(), "key", "astray")} {
				assert.ErrorIs(t, err, client.ErrUnavailable)
				assert.ErrorContains(t, err, "a:1 belongs to another cluster")
			}
		}
		assert.Empty(t, maps.Collect(other.server.All()))

		other.close()
		w.start("a")
		w.requireValue("key", "ours")
	})
}

func TestStatusNamesAStranger(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": onDisk, "b": trio}, func(t *testing.T, w *world) {
		follower := w.followers("b")[0]
		w.kill("a", follower)
		time.Sleep(5 * time.Second)
		assert.Empty(t, w.status().Warnings, "a server that is only down is no stranger")

		for _, host := range []string{"a", follower} {
			defer w.replaceByOtherCluster(host, "other-"+host, host).close()
		}
		warnings := w.status().Warnings
		require.Len(t, warnings, 2)
		assert.Contains(t, warnings[0], "a:1 belongs to another cluster")
		assert.Contains(t, warnings[1], name(follower)+" belongs to another cluster")
	})
}

func TestASimpleClientRefusesAStrangerInPlaceOfAServerInMemory(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		simple := w.dialServer("a")
		other := w.replaceByOtherCluster("a", "other", "a")
		assert.ErrorContains(t, simple.Put(t.Context(), "key", "astray"), "a:1 belongs to another cluster")
		assert.Empty(t, maps.Collect(other.server.All()))
		other.close()

		w.start("a")
		assert.NoError(t, simple.Put(t.Context(), "key", "ours"))
	})
}

// The first release did this, and a program may stay connected while its cluster is restarted.
func TestClientsFollowAClusterInMemoryThatIsStartedAgain(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		simple := w.dialServer("a")
		w.kill(w.hosts()...)
		w.start(controller, "a")
		require.NoError(t, w.dial("newcomer").Balance(t.Context()))

		require.NoError(t, w.admin.Put(t.Context(), "first", "1"))
		require.NoError(t, simple.Put(t.Context(), "second", "2"))
		assert.Equal(t, map[string]string{"first": "1", "second": "2"}, w.keysOn("a"))
	})
}

func TestASimpleClientFollowsALoneServerInMemoryButNoOtherKind(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		startAlone := func() *server.Server {
			s, err := server.Start(t.Context(), server.Options{Listen: "alone:1", Network: w.net.Host("alone")})
			require.NoError(t, err)
			return s
		}
		first := startAlone()
		simple := w.dialServer("alone")
		first.Close()
		second := startAlone()
		assert.NoError(t, simple.Put(t.Context(), "key", "value"))
		second.Close()

		w.start("alone") // It is now a member of the world's cluster.
		w.assign("alone", "[0, Z]")
		assert.ErrorContains(t, simple.Put(t.Context(), "key", "astray"), "belongs to another cluster")
		assert.Empty(t, w.keysOn("alone"))
	})
}

func TestAGroupIsServedPastAStrangerAtItsLeadersAddress(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.put("key", "ours")
		leader := w.leader("a")
		other := w.replaceByOtherCluster(leader, "other", leader)
		defer other.close()

		for _, kv := range []*client.ShardKvClient{w.admin, w.dial("newcomer")} {
			require.NoError(t, kv.Append(t.Context(), "key", "+"))
		}
		w.requireValue("key", "ours++")
		assert.Empty(t, maps.Collect(other.server.All()))
	})
}

func TestAClientDoesNotFollowAStrangerAtADurableControllersAddress(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.put("key", "ours")
		other := w.replaceByOtherCluster(controller, controller, "other")
		defer other.close()

		_, err := w.admin.Query(t.Context())
		assert.ErrorContains(t, err, "belongs to another cluster")
		assert.ErrorIs(t, w.admin.Put(t.Context(), "zebra", "astray"), client.ErrUnavailable)
		assert.ErrorIs(t, w.admin.Leave(t.Context(), "other:1"), client.ErrUnavailable)
		w.requireValue("key", "ours")
		assert.Empty(t, maps.Collect(other.server.All()))
	})
}

func TestAControllersGroupIsReachedPastAStranger(t *testing.T) {
	simulateLayout(t, layout{controller: trio, "a": onDisk, "b": onDisk}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.put("key", "ours")
		leader := w.leader(controller)
		other := w.replaceByOtherCluster(leader, leader, "other")
		defer other.close()

		w.assign("b", "[0, Z]")
		assert.Equal(t, map[string]string{"key": "ours"}, w.keysOn("b"))
	})
}

func TestARingFilesNameKeepsClientsFromAnotherRing(t *testing.T) {
	ringFile := func(field string) string {
		path := filepath.Join(t.TempDir(), "ring.json")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{%s "shards": [{"name": "a", "members": ["a:1"]}]}`, field), 0o600))
		return path
	}
	ours, theirs, nameless := ringFile(`"cluster": "ours",`), ringFile(`"cluster": "theirs",`), ringFile("")
	synctest.Test(t, func(t *testing.T) {
		network, drive := simnet.New(), newDrive()
		defer network.Close()
		start := func(ring string) (*server.Server, error) {
			log := raftlog.Opener(raftlog.Options{Disk: drive.Open()})
			return server.Start(t.Context(), server.Options{Listen: "a:1", Ring: ring, Network: network.Host("a"), Log: log})
		}
		put := func(ring string) error {
			kv, err := client.DialRing(t.Context(), ring, client.WithNetwork(network.Host("client")))
			require.NoError(t, err)
			defer kv.Close()
			return kv.Put(t.Context(), "key", "value")
		}
		s, err := start(ours)
		require.NoError(t, err)
		assert.NoError(t, put(ours))
		assert.NoError(t, put(nameless), "a name is added to the servers' files first")
		assert.ErrorContains(t, put(theirs), "belongs to another cluster")
		s.Close()

		_, err = start(theirs)
		assert.ErrorContains(t, err, "a cluster of another name")
	})
}
