package faults

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Routing and MultiGet. No key changes servers in these tests.

func TestStage2ManyKeys(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, H]")
		w.assign("b", "[I, P]")
		w.assign("c", "[Q, Z]")
		caller := w.dial("caller")
		var mu sync.Mutex
		var asked []string
		loseNextTo := ""
		w.net.SetRule(func(packet simnet.Packet) (fate simnet.Fate) {
			mu.Lock()
			defer mu.Unlock()
			if request[*protocol.Read](packet) || request[*protocol.Write](packet) {
				asked = append(asked, packet.To)
				if packet.To == loseNextTo {
					fate, loseNextTo = lost, ""
				}
			}
			return fate
		})
		expectAsked := func(story string, want ...string) {
			t.Helper()
			mu.Lock()
			defer mu.Unlock()
			slices.Sort(asked)
			require.Equal(t, want, asked, "%s, but the requests went to %v", story, asked)
			asked = nil
		}

		keys := []string{"kiwi", "apple", "lemon", "fig", "kiwi"}
		w.expectSuccess(caller.MultiPut(t.Context(), keys, []string{"first", "red", "yellow", "purple", "brown"}), "a MultiPut failed")
		expectAsked("a MultiPut should cost one request for each server that has any of its keys", "a", "b")

		want := []string{"brown", "red", "yellow", "purple", "brown"}
		got, err := caller.MultiGet(t.Context(), keys)
		w.expectSuccess(err, "a MultiGet did not find the keys of the MultiPut before it")
		require.NotContains(t, got, "first", "a MultiPut named kiwi twice, and its last value should have won")
		require.Equal(t, want, got, "MultiGet should return the values in the order of its keys, whichever servers have them")
		expectAsked("a MultiGet should cost one request for each server that has any of its keys", "a", "b")

		mu.Lock()
		loseNextTo = "b"
		mu.Unlock()
		got, err = caller.MultiGet(t.Context(), keys)
		w.expectSuccess(err, "one request of a MultiGet was lost, and the call did not ask for those keys again")
		require.Equal(t, want, got, "after a lost request, the values are not in the order of the keys")
		expectAsked("the request to b was lost, so only the unanswered keys should be asked for again", "a", "b", "b")
	})
}

func TestStage2OwnerIsNotYetHolder(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		require.NoError(t, w.dial("caller").Put(t.Context(), "kiwi", "brown"))

		w.net.Block("a", controller) // So a never hears that it should send the keys.
		w.move("b", "[K, K]")
		_, err := w.dial("caller").Get(t.Context(), "kiwi")
		w.expectSuccess(err, "b owns kiwi but a still holds it, and a new client did not ask the holder")

		heal := w.net.Block("b", controller)
		w.move("b", "[N, Z]")
		caller := w.dial("caller")
		written := inBackground(func() error { return caller.Put(t.Context(), "pear", "green") })
		heal()
		w.expectSuccess(written(), "b owns pear, which has no holder yet, and a new client did not ask the owner")
	})
}

func TestStage2OldRoutes(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		caller := w.dial("caller")
		w.assign("a", "[A, M]")
		w.expectSuccess(caller.Put(t.Context(), "kiwi", "brown"), "kiwi got an owner after the client had fetched its config, and the client did not look again")
		require.ErrorIs(t, caller.Put(t.Context(), "pear", "green"), client.ErrNoOwner, "nobody owns pear, and the call should say so")

		w.kill("a")
		time.Sleep(3 * time.Second)
		require.NoError(t, w.admin.ForceLeave(t.Context(), "a:1"))
		w.expectSuccess(caller.Put(t.Context(), "kiwi", "green"), "a died and b has its range, but the client went on using its old config")
	})
}
