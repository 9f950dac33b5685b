package faults

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Calls that share a message, and must not share each other's troubles.

func isBatch(packet simnet.Packet) bool { return protocol.Calls(packet.Request) > 1 }

// crowd has Puts and Gets wait at a frozen range of server a, so that the
// caller's next ones are batched. unfreeze ends that.
func (w *world) crowd(caller *client.ShardKvClient) (unfreeze func()) {
	w.put("zebra", "old")
	commit := w.trap(request[*protocol.Commit], held)
	w.move("b", "[Z, Z]")
	commit.await()
	var waiting []func() error
	for range 2 {
		waiting = append(waiting,
			inBackground(func() error { return caller.Put(w.t.Context(), "zoo", "") }),
			inBackground(func() error { _, err := caller.Get(w.t.Context(), "zebra"); return err }))
	}
	return func() {
		commit.release()
		for _, answered := range waiting {
			require.NoError(w.t, answered())
		}
	}
}

func TestBatchedCallsGetTheirOwnAnswers(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		items, caller := w.fill("key", 10), w.dial("caller")
		unfreeze, batched := w.crowd(caller), 0
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if isBatch(packet) && packet.Reply != nil {
				batched += protocol.Calls(packet.Request)
			}
			return simnet.Fate{}
		})
		var calls []func() error
		for key, want := range items {
			calls = append(calls, inBackground(func() error { return caller.Put(t.Context(), "new "+key, key) }), inBackground(func() error {
				value, err := caller.Get(t.Context(), key)
				assert.Equal(t, want, value)
				return err
			}))
		}
		for _, answered := range calls {
			require.NoError(t, answered())
		}
		assert.Equal(t, 20, batched)
		unfreeze()
		for key := range items {
			w.requireValue("new "+key, key)
		}
	})
}

func TestAFrozenKeyDoesNotHoldUpItsBatch(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		caller := w.dial("caller")
		unfreeze := w.crowd(caller)
		frozen := inBackground(func() error { return caller.Put(t.Context(), "zebra", "new") })
		require.NoError(t, caller.Put(w.within(10*time.Millisecond), "apple", "red"))
		unfreeze()
		require.NoError(t, frozen())
		w.requireValue("zebra", "new")
	})
}

func TestAPutOfALostBatchIsRecognisedWhenItComesAlone(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		caller := w.dial("caller")
		unfreeze := w.crowd(caller)
		reply := w.trap(func(p simnet.Packet) bool { return isBatch(p) && p.Reply != nil }, held) // and never released
		var puts []func() error
		for _, key := range []string{"apple", "fig", "kiwi"} {
			puts = append(puts, inBackground(func() error { return caller.Put(t.Context(), key, "old") }))
		}
		reply.await()
		heal := w.net.Isolate("caller")
		w.put("kiwi", "new")
		w.move("c", "[K, K]") // Its retry now has no company.
		w.awaitEvent("c", "move-received")
		time.Sleep(2 * time.Second)
		heal()
		for _, written := range puts {
			require.NoError(t, written())
		}
		unfreeze()
		w.requireValue("apple", "old")
		w.requireValue("kiwi", "new")
		assert.Equal(t, 1, w.journal.Count("c", "retry-inherited"))
	})
}

func TestACallerThatGivesUpFailsNoOtherInItsBatch(t *testing.T) {
	for impatient, role := range []string{"its sender", "another"} {
		t.Run(role, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[0, Z]")
				caller := w.dial("caller")
				unfreeze := w.crowd(caller)
				batch := w.trap(isBatch, held)
				cancellable, giveUp := context.WithCancel(t.Context())
				var puts []func() error
				for i := range 3 {
					ctx := t.Context()
					if i == impatient {
						ctx = cancellable
					}
					puts = append(puts, inBackground(func() error { return caller.Put(ctx, fmt.Sprint("key", i), "written") }))
				}
				batch.await()
				giveUp()
				require.ErrorIs(t, puts[impatient](), client.ErrUnknownOutcome)
				batch.release()
				require.NoError(t, puts[1-impatient]())
				require.NoError(t, puts[2]())
				unfreeze()
				w.requireValue("key2", "written")
			})
		})
	}
}

func TestEachBatchedCallCountsAsARequest(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		caller := w.dial("caller")
		w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: time.Millisecond} })
		var puts []func() error
		for i := range 30 {
			puts = append(puts, inBackground(func() error { return caller.Put(t.Context(), fmt.Sprint("key", i), "") }))
		}
		for _, written := range puts {
			require.NoError(t, written())
		}
		time.Sleep(time.Second) // The count rides on a poll.
		assert.EqualValues(t, 30, w.status().Servers[0].Requests)
	})
}
