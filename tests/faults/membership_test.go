package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
)

// Processes that die, come back, or are not who they were.

func TestServerWithoutADiskIsRestarted(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.put("apple", "lost")
		w.put("pear", "kept")
		w.kill("a")
		w.start("a")

		_, err := w.admin.Get(t.Context(), "apple")
		require.ErrorIs(t, err, client.ErrNotFound)
		w.put("apple", "served again")
		w.requireValue("pear", "kept")
		assert.Equal(t, []client.Loss{{Server: "a:1", Shards: []string{"[A, M]"}, Reason: "it restarted without its keys"}}, w.status().Losses)
	})
}

func TestDeadProcessCannotAnswerAJoin(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		old := w.trap(func(p simnet.Packet) bool { return request[*protocol.Poll](p) && p.From == "b" }, late)
		old.await()
		require.NoError(t, w.shutDown("b"))
		w.start("b")
		require.NoError(t, w.admin.Leave(t.Context(), "b:1"))
		time.Sleep(2 * time.Second) // The controller forgets b, which goes on polling.

		require.NoError(t, w.admin.Join(t.Context(), "b:1"))
		old.release()
		w.assign("b", "[A, Z]")
		w.put("key", "value")
		assert.Equal(t, map[string]string{"key": "value"}, w.keysOn("b"))
	})
}

func TestDeadProcessCannotUnseatItsSuccessor(t *testing.T) {
	simulate(t, nil, func(t *testing.T, w *world) {
		old := w.trap(request[*protocol.Register], late)
		w.start("a")
		w.kill("a")
		w.start("a")
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		heal := w.net.Block("controller", "a") // so that it looks down
		time.Sleep(10 * time.Second)
		old.release()
		heal()
		time.Sleep(5 * time.Second)
		w.requireValue("key", "value")
		assert.Empty(t, w.status().Losses)
	})
}

func TestSecondProcessCannotTakeALiveName(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		_, err := server.Start(t.Context(), server.Options{Listen: "twin:1", Advertise: "a:1", Controller: w.controllerAddress(), Network: w.net.Host("twin")})
		require.ErrorContains(t, err, "another process polled as a:1")
		w.requireValue("key", "value")
	})
}

func TestForcedOutServerNeverServesAgain(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		w.put("key", "old")
		require.ErrorContains(t, w.admin.ForceLeave(t.Context(), "b:1"), "polled a moment ago")

		resume := w.net.Pause("b")
		time.Sleep(2 * time.Second)
		require.NoError(t, w.admin.ForceLeave(t.Context(), "b:1"))
		w.put("key", "new")
		resume()
		w.awaitEvent("b", "expelled")

		_, err := w.dialServer("b").Get(t.Context(), "key")
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.Error(t, w.machine("b").server.Join(t.Context()))
		assert.Equal(t, map[string]string{"key": "old"}, w.keysOn("b"), "it deletes nothing")
		assert.Len(t, w.status().Losses, 1)
	})
}

func TestCachedServerHasGoneForGood(t *testing.T) {
	for _, how := range []string{"refuses connections", "is silent"} {
		t.Run(how, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("b", "[A, Z]")
				caller := w.dial("caller")
				require.NoError(t, caller.Put(t.Context(), "key", "value"))
				if how == "is silent" {
					w.net.Block("b", "caller")
				}
				require.NoError(t, w.shutDown("b"))
				require.NoError(t, caller.Append(t.Context(), "key", "s"))
				w.requireValue("key", "values")
			})
		})
	}
}

func TestReceiverIsStoppedWhileItsCommitIsUnheard(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 3)
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, Z]")
		commit.await()
		heal := w.net.Isolate("b")
		commit.release()

		// As far as b knows it holds nothing, but it has the only copy.
		stopped := inBackground(func() error { return w.shutDown("b") })
		time.Sleep(20 * time.Second)
		heal()
		require.NoError(t, stopped())
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("a"))
	})
}

func TestEmptyServerStopsWhileTheControllerIsAway(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		w.net.Isolate(controller)
		began := time.Now()
		require.NoError(t, w.shutDown("b"))
		assert.Less(t, time.Since(began), 5*time.Second, "it has nothing to wait for")
		assert.Equal(t, 1, w.journal.Count("b", "left-unheard"))
	})
}
