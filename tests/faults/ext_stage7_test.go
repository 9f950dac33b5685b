package faults

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/shardcontroller"
)

// A hash ring.

// simulateRing runs test on a cluster with hash placement.
func simulateRing(t *testing.T, servers []string, test func(*testing.T, *world)) {
	t.Helper()
	simulate(t, nil, func(t *testing.T, w *world) {
		w.kill(controller)
		options := shardcontroller.Options{Listen: name(controller), Network: w.net.Host(controller), Placement: "hash", Logger: w.journal.Logger(controller)}
		onRing, err := shardcontroller.Start(options)
		require.NoError(t, err)
		w.change(controller, func(m *machine) { *m = machine{owner: controller, controller: onRing} })
		w.admin = w.dial("admin")
		for _, host := range servers {
			w.start(host)
		}
		test(t, w)
	})
}

const ringKeys = 2000

// settledOwners has the whole ring divided afresh, and returns the owner of each key.
func (w *world) settledOwners() map[string]string {
	w.t.Helper()
	require.NoError(w.t, w.admin.Balance(w.t.Context()))
	w.expectMovesToEnd(time.Minute, "the keys did not follow the ring")
	config, err := w.admin.Query(w.t.Context())
	require.NoError(w.t, err)
	owners := map[string]string{}
	for i := range ringKeys {
		key := fmt.Sprint("key", i)
		owners[key], _ = config.GetServer(key)
	}
	return owners
}

func TestStage7EvenShares(t *testing.T) {
	servers := []string{"a", "b", "c", "d"}
	simulateRing(t, servers, func(t *testing.T, w *world) {
		shares := map[string]int{}
		for _, owner := range w.settledOwners() {
			shares[owner]++
		}
		for _, host := range servers {
			percent := 100 * shares[name(host)] / ringKeys
			require.InDelta(t, 25, percent, 7, "with 256 virtual nodes each, four servers should have about equal shares, but %s owns %d%% of the keys", host, percent)
		}
	})
}

func TestStage7FewKeysMove(t *testing.T) {
	simulateRing(t, []string{"a", "c", "d"}, func(t *testing.T, w *world) {
		before := w.settledOwners()
		var keys []string
		for key := range before {
			keys = append(keys, key)
		}
		require.NoError(t, w.admin.MultiPut(t.Context(), keys, keys))

		w.start("b")
		joined := w.settledOwners()
		require.False(t, maps.Equal(before, joined), "b joined, and got no key")
		for key, owner := range joined {
			require.Contains(t, []string{before[key], "b:1"}, owner, "b joined, and a key moved between two other servers")
		}
		require.NoError(t, w.shutDown("a"))
		for key, owner := range w.settledOwners() {
			require.Contains(t, []string{owner, "a:1"}, joined[key], "a left, and a key moved between two other servers")
		}
		values, err := w.admin.MultiGet(t.Context(), keys)
		w.expectSuccess(err, "keys were lost while the ring changed")
		require.Equal(t, keys, values)
	})
}
