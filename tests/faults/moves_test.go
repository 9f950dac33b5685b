package faults

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Moves on a network that works.

// leaveMovesToThePolls loses the controller's requests to poll at once.
func (w *world) leaveMovesToThePolls() {
	w.net.SetRule(func(p simnet.Packet) simnet.Fate {
		return simnet.Fate{Lose: p.From == controller && request[*protocol.Notify](p)}
	})
}

func TestPutAndGetRightAfterMove(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.leaveMovesToThePolls()
		for i := range 20 {
			w.move(two[i%2], "[A, Z]")
			w.put(fmt.Sprint("key", i), "value")
			w.requireValue(fmt.Sprint("key", i), "value")
			time.Sleep(time.Duration(i) * 20 * time.Millisecond) // at every phase of the poll
		}
		w.requireSettled()
		assert.Len(t, w.keysOn("b"), 20)
	})
}

func TestSwapInTheSameInstant(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		low, high := w.fill("apple", 500), w.fill("pear", 500)
		// Slow chunks, so that both moves are surely open at once.
		w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: 50 * time.Millisecond} })
		w.move("a", "[N, Z]")
		w.move("b", "[A, M]")
		w.await("two open moves", func() bool { return len(w.status().Moves) == 2 })
		w.requireSettled()
		assert.Equal(t, high, w.keysOn("a"))
		assert.Equal(t, low, w.keysOn("b"))
	})
}

func TestSeveralMovesWithinOnePoll(t *testing.T) {
	for _, last := range []string{"c", "a"} {
		for _, gap := range []time.Duration{0, 100 * time.Millisecond} {
			t.Run(fmt.Sprintf("a to b to %s, %v apart", last, gap), func(t *testing.T) {
				simulate(t, three, func(t *testing.T, w *world) {
					w.assign("a", "[A, Z]")
					w.put("key", "at a")
					w.leaveMovesToThePolls()
					w.move("b", "[A, Z]")
					w.put("key", "at b")
					time.Sleep(gap)
					w.move(last, "[A, Z]")
					w.put("key", "newest")
					w.requireSettled()
					assert.Equal(t, map[string]string{"key": "newest"}, w.keysOn(last))
				})
			})
		}
	}
}

func TestChangesDuringTheCopy(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 500)
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[A, Z]")
		second.await()

		// The first two have been sent already, and the last two not yet.
		for _, keys := range [][2]string{{"key0000", "key0001"}, {"key0498", "key0499"}} {
			w.put(keys[0], "overwritten")
			_, err := w.admin.Delete(t.Context(), keys[1])
			require.NoError(t, err)
			want[keys[0]] = "overwritten"
			delete(want, keys[1])
		}
		w.put("new", "made meanwhile")
		want["new"] = "made meanwhile"
		_, err := w.dialServer("b").Get(t.Context(), "key0000")
		require.ErrorIs(t, err, client.ErrWrongServer, "staged keys are not served")

		second.release()
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("b"))
	})
}

func TestCallersWaitOutAFreeze(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.put("key", "old")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[K, K]")
		commit.await()

		w.put("other", "is not frozen")
		written := inBackground(func() error { return w.admin.Append(t.Context(), "key", " and new") })
		assert.Equal(t, "old", w.keysOn("a")["key"], "a frozen key does not change")
		commit.release()
		require.NoError(t, written())
		w.requireSettled()
		assert.Equal(t, map[string]string{"key": "old and new"}, w.keysOn("b"))
	})
}

func TestWaitersHoldNoWorker(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[K, K]")
		commit.await()
		var waiters []func() error
		for i := range 20 {
			waiters = append(waiters, inBackground(func() error { return w.admin.Append(t.Context(), fmt.Sprint("key", i), "") }))
		}
		require.NoError(t, w.admin.Put(w.within(time.Millisecond), "other", "served at once"))
		commit.release()
		for _, written := range waiters {
			require.NoError(t, written())
		}
	})
}

func TestSlowServerDelaysNoOther(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		resume := w.net.Pause("a")
		written := inBackground(func() error { return w.admin.MultiPut(t.Context(), []string{"apple", "pear"}, []string{"1", "2"}) })
		assert.Equal(t, map[string]string{"pear": "2"}, w.keysOn("b"), "b has its part while a has not answered")
		require.NoError(t, w.admin.Put(w.within(time.Millisecond), "plum", "3"))
		resume()
		require.NoError(t, written())
	})
}

func TestStuckMoveDelaysNoOther(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("pear", "green")
		stuck := w.trap(chunkNumber(1), held)
		w.move("b", "[A, M]")
		stuck.await()
		w.move("c", "[N, Z]")
		time.Sleep(300 * time.Millisecond)
		assert.Equal(t, map[string]string{"pear": "green"}, w.keysOn("c"))
	})
}

func TestShutdownSkipsADeadHeir(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		want := w.fill("key", 300)
		w.kill("a") // so lately that the controller still takes it for up
		require.NoError(t, w.shutDown("b"))
		w.wait()
		assert.Equal(t, want, w.keysOn("c"))
	})
}

func TestShutdownGivesUpWithoutProgress(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("b", "[A, Z]")
		w.fill("key", 3)
		w.kill("a")
		began := time.Now()
		assert.EqualError(t, w.shutDown("b"), "lost 3 keys in [A, Z]: the drain to a:1 made no progress for 30s")
		assert.InDelta(t, 30, time.Since(began).Seconds(), 1)
		assert.Equal(t, []client.Loss{{Server: "b:1", Shards: []string{"[A, Z]"}, Reason: "it stopped before it could drain"}}, w.status().Losses)
	})
}

func TestLastServerKeepsItsKeysUntilTheyAreAssigned(t *testing.T) {
	simulate(t, []string{"a"}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 3)
		require.NoError(t, w.machine("a").server.Leave(t.Context()))
		w.start("b")
		time.Sleep(time.Minute)
		assert.Equal(t, want, w.keysOn("a"))
		w.move("b", "[0, Z]")
		w.requireSettled()
		assert.True(t, maps.Equal(want, w.keysOn("b")))
	})
}

func TestMoveThatRacesAPollIsGranted(t *testing.T) {
	simulate(t, []string{"a"}, func(t *testing.T, w *world) {
		// Each put makes the server poll, and each grant makes it poll again.
		for i := range 300 {
			key := fmt.Sprintf("K%03dX", i)
			w.move("a", fmt.Sprintf("[%s, %[1]s]", key))
			w.put(key, "")
		}
	})
}

func TestBatchGroupedByAnOldConfigIsAtomicAtItsOneServer(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		stale, both := w.dial("caller"), []string{"apple", "pear"}
		require.NoError(t, stale.MultiPut(t.Context(), both, []string{"old", "old"}))
		w.assign("a", "[A, Z]")
		w.net.Pause("b")

		written := inBackground(func() error { return stale.MultiPut(t.Context(), both, []string{"new", "new"}) })
		assert.Equal(t, map[string]string{"apple": "new", "pear": "new"}, w.keysOn("a"))
		require.NoError(t, written())
	})
}
