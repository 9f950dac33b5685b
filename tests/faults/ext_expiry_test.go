package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Keys with lifetimes. Times here are simulated, so they are exact.

func (w *world) putFor(key string, lifetime time.Duration) (deadline time.Time) {
	w.t.Helper()
	deadline = time.Now().Add(lifetime)
	require.NoError(w.t, w.admin.PutFor(w.t.Context(), key, "value", lifetime))
	return deadline
}

func (w *world) requireGone(key string) {
	w.t.Helper()
	_, err := w.admin.Get(w.t.Context(), key)
	require.ErrorIs(w.t, err, client.ErrNotFound)
}

func (w *world) requireExpiresAt(key string, deadline time.Time) {
	w.t.Helper()
	const margin = 100 * time.Millisecond
	require.Greater(w.t, time.Until(deadline), margin)
	time.Sleep(time.Until(deadline) - margin)
	w.requireValue(key, "value")
	time.Sleep(time.Until(deadline) + margin)
	w.requireGone(key)
}

func TestNothingRenewsALifetime(t *testing.T) {
	for what, act := range map[string]func(*world){
		"move":     func(w *world) { w.assign("b", "[A, Z]") },
		"election": func(w *world) { w.elect("a") },
		"restart":  func(w *world) { w.restart(w.hosts("a")...) },
		"snapshot": func(w *world) {
			for _, host := range w.hosts("a") {
				w.snapshot(host, "ballast")
			}
			w.restart(w.hosts("a")...)
		},
	} {
		t.Run(what, func(t *testing.T) {
			simulateLayout(t, layout{controller: onDisk, "a": trio, "b": onDisk}, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.putFor("unread", 6*time.Second)
				deadline := w.putFor("key", 6*time.Second)
				time.Sleep(time.Second)
				act(w)
				w.requireExpiresAt("key", deadline)
				w.awaitOnlyValues(time.Second)
			})
		})
	}
}

func TestRetryDoesNotExtendALifetime(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		began := time.Now()
		deadline := began.Add(3 * time.Second)
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			return simnet.Fate{Lose: replyTo[*protocol.Write](packet) && time.Since(began) < time.Second}
		})
		require.NoError(t, w.admin.PutFor(t.Context(), "key", "value", 3*time.Second))
		require.GreaterOrEqual(t, time.Since(began), time.Second)
		w.requireExpiresAt("key", deadline)
	})
}

func TestKeySeenGoneStaysGoneUnderASlowerClock(t *testing.T) {
	for how, look := range map[string]func(*world){
		"get":  func(w *world) { w.requireGone("key") },
		"scan": func(w *world) { require.Empty(w.t, scanned(w.t.Context(), w.t, w.admin, client.Range{})) },
		"count": func(w *world) {
			count, err := w.admin.Count(w.t.Context())
			require.NoError(w.t, err)
			require.Zero(w.t, count)
		},
		"write": func(w *world) {
			require.ErrorIs(w.t, w.admin.Expire(w.t.Context(), "key", time.Hour), client.ErrNotFound)
		},
	} {
		t.Run(how, func(t *testing.T) {
			slowB := func(host string) time.Duration { return map[string]time.Duration{"b": -time.Minute}[host] }
			simulateWith(t, memory, settings{clockAtBoot: slowB}, func(t *testing.T, w *world) {
				w.assign("a", "[0, Z]")
				time.Sleep(time.Until(w.putFor("key", 1010*time.Millisecond)))
				require.Contains(t, w.keysOn("a"), "key", "the background work must not have come first")
				look(w)
				assert.Empty(t, w.keysOn("a"))
				w.assign("b", "[0, Z]")
				w.requireGone("key")
			})
		})
	}
}

func TestStepOfTheClockExpiresNothing(t *testing.T) {
	for _, step := range []time.Duration{365 * 24 * time.Hour, -365 * 24 * time.Hour} {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			deadline := w.putFor("key", 5*time.Second)
			w.net.SetClock("a", step)
			w.requireExpiresAt("key", deadline)
		})
	}
}

func TestDeposedLeaderDoesNotDeleteARefreshedKey(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		deadline := w.putFor("key", 2*time.Second)
		deposed := w.deposeUnawares("a")
		require.NoError(t, w.dial("caller").Expire(t.Context(), "key", time.Hour))
		time.Sleep(time.Until(deadline))
		reply, err := w.send(deposed, &protocol.Read{Keys: []string{"key"}})
		require.Error(t, err, "it answered %v", reply)
		w.net.SetRule(nil)
		time.Sleep(5 * time.Second)
		w.requireValue("key", "value")
		w.requireSettled()
	})
}

func TestSweepSparesAKeyThatWasExtendedSinceItWasPicked(t *testing.T) {
	simulateLayout(t, layout{controller: onDisk, "a": trio}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		time.Sleep(time.Until(w.putFor("key", time.Second)) - 50*time.Millisecond)
		// The extension is in the log, and is not yet applied when the sweep looks.
		appends := w.withhold(request[*protocol.RaftBatch])
		extended := inBackground(func() error { return w.admin.Expire(t.Context(), "key", time.Hour) })
		time.Sleep(250 * time.Millisecond)
		appends.release()
		require.NoError(t, extended())
		time.Sleep(time.Second)
		w.requireValue("key", "value")
	})
}

func TestMoveCarriesAKeyThatIsExtendedDuringTheCopy(t *testing.T) {
	// By the receiver's clock, the staged copy is overdue from the start.
	fastB := func(host string) time.Duration { return map[string]time.Duration{"b": time.Minute}[host] }
	simulateWith(t, memory, settings{clockAtBoot: fastB}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 500)
		deadline := w.putFor("extended", 600*time.Millisecond)
		w.putFor("expired", 600*time.Millisecond)
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[A, Z]")
		second.await()
		time.Sleep(time.Until(deadline) - time.Millisecond)
		require.NoError(t, w.admin.Persist(t.Context(), "extended"))
		time.Sleep(150 * time.Millisecond)
		second.release()
		w.requireSettled()
		w.requireValue("extended", "value")
		w.requireGone("expired")
		assert.Empty(t, w.extraRows())
	})
}

func TestUnreadKeysGiveTheirSpaceBack(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		require.NoError(t, w.admin.Transact(t.Context(), func(tx *client.Tx) error {
			for i := range 2000 {
				tx.PutFor(fmt.Sprint("key", i), "", time.Second)
			}
			return nil
		}))
		require.Len(t, w.keysOn("a"), 2000)
		time.Sleep(1200 * time.Millisecond)
		assert.Empty(t, w.keysOn("a"))
		assert.Empty(t, w.extraRows())
	})
}

func TestExpirySkipsALockedKey(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		w.putFor("kiwi", 200*time.Millisecond)
		commit := w.withhold(request[*protocol.CommitTxn])
		answered := inBackground(func() error {
			return c.Transact(t.Context(), func(tx *client.Tx) error {
				value, err := tx.Get("kiwi")
				tx.Put("apple", value)
				return err
			})
		})
		time.Sleep(time.Second)
		// The transaction has yet to commit, and it will say that the key was there.
		w.requireValue("kiwi", "value")
		commit.release()
		require.NoError(t, answered())
		w.requireValue("apple", "value")
		w.awaitOnlyValues(time.Second)
		w.requireGone("kiwi")
	})
}

func TestWaitingForALockDoesNotUseUpALifetime(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		require.Error(t, w.killAt(c, request[*protocol.CommitTxn]))
		began := time.Now()
		w.putFor("kiwi", time.Second)
		require.Greater(t, time.Since(began), time.Second, "it has waited for the dead client's lock")
		w.requireExpiresAt("kiwi", time.Now().Add(time.Second))
	})
}
