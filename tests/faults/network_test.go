package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Messages that are lost, late or repeated.

func TestDestinationPausedMidMove(t *testing.T) {
	for step, matches := range map[string]func(simnet.Packet) bool{"copying": chunkNumber(2), "frozen": lastChunk} {
		t.Run(step, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.fill("key", 500)
				chunk := w.trap(matches, held)
				w.move("b", "[A, Z]")
				chunk.await()
				resume := w.net.Pause("b")
				chunk.release()

				source := w.dialServer("a")
				for range 30 {
					require.NoError(t, source.Append(w.within(1500*time.Millisecond), "log", "x"))
					_, err := source.Get(w.within(time.Millisecond), "key0000")
					require.NoError(t, err)
					time.Sleep(time.Second)
				}
				resume()
				w.requireSettled()
				assert.Len(t, w.keysOn("b"), 501)
				assert.Len(t, w.keysOn("b")["log"], 30)
			})
		})
	}
}

func TestMoveToADeadServerAndBack(t *testing.T) {
	for _, deadFor := range []time.Duration{0, 5 * time.Second} {
		t.Run(deadFor.String(), func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.kill("b")
				time.Sleep(deadFor)
				for _, owner := range []string{"b", "a"} {
					w.move(owner, "[A, Z]")
					for range 20 {
						require.NoError(t, w.admin.Append(w.within(time.Millisecond), "log", "x"))
						time.Sleep(100 * time.Millisecond)
					}
				}
				assert.Empty(t, w.status().Moves)
				w.requireSettled()
				assert.Len(t, w.keysOn("a")["log"], 40)
			})
		})
	}
}

func TestAppendReplyLostAndKeyMovesBeforeTheRetry(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		caller := w.dial("caller")
		reply := w.trap(replyTo[*protocol.Write], held) // and never released
		appended := inBackground(func() error { return caller.Append(t.Context(), "key", "once") })
		reply.await()
		heal := w.net.Isolate("caller")
		w.assign("b", "[A, Z]")
		time.Sleep(2 * time.Second)
		heal()

		require.NoError(t, appended())
		w.requireValue("key", "once")
		assert.Equal(t, 1, w.journal.Count("b", "retry-inherited"))
	})
}

func TestMultiPutRegroupedAfterALostReply(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		caller := w.dial("caller")
		reply := w.trap(replyTo[*protocol.Write], held)
		written := inBackground(func() error { return caller.MultiPut(t.Context(), []string{"apple", "pear"}, []string{"old", "old"}) })
		reply.await()
		heal := w.net.Isolate("caller")
		w.assign("b", "[A, M]")
		w.assign("c", "[N, Z]")
		w.put("apple", "new")
		w.put("pear", "new")
		time.Sleep(2 * time.Second)
		heal()

		require.NoError(t, written())
		w.requireValue("apple", "new")
		w.requireValue("pear", "new")
	})
}

func TestLateWriteAfterItsCallerHasMovedOn(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		original := w.trap(request[*protocol.Write], late)
		require.NoError(t, w.admin.Append(t.Context(), "key", "once"))
		w.put("other", "takes the place of that record")
		w.assign("b", "[K, K]")
		w.assign("a", "[K, K]")
		original.release()
		w.requireValue("key", "once")
	})
}

func TestAChunkIsOvertakenByTheNext(t *testing.T) {
	for _, late := range []time.Duration{time.Millisecond, 1200 * time.Millisecond} { // The receiver keeps the others waiting for 1 s.
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			items := w.fill("key", 700)
			second := w.trap(chunkNumber(2), held)
			w.move("b", "[A, Z]")
			second.await()
			time.Sleep(late)
			second.release()
			w.requireSettled()
			assert.Equal(t, items, w.keysOn("b"))
			assert.Zero(t, w.journal.Count("a", "move-aborted"))
		})
	}
}

func TestMoveToADistantServerUnderHeavyWrites(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if !replyTo[*protocol.Chunk](packet) {
				return simnet.Fate{}
			}
			arrived := make(chan struct{})
			time.AfterFunc(1300*time.Millisecond, func() { close(arrived) }) // longer than a freeze is usually allowed
			return simnet.Fate{Hold: arrived}
		})
		value := strings.Repeat("v", 50<<10) // Four of these take two chunks, whose replies come together.
		for i := 0; w.journal.Count("a", "move-sent")+w.journal.Count("a", "move-aborted") == 0; i++ {
			if w.put(fmt.Sprint("key", i%4), value); i == 4 {
				w.move("b", "[0, Z]")
			}
			time.Sleep(200 * time.Millisecond)
		}
		assert.Zero(t, w.journal.Count("a", "move-aborted"))
	})
}

func TestOldChunkArrivesAfterALaterMove(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		old := w.trap(chunkNumber(1), late)
		w.assign("b", "[A, Z]")
		w.put("key", "new")
		w.assign("a", "[A, Z]")

		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, Z]")
		commit.await()
		old.release() // while b has the same span staged
		commit.release()
		w.requireSettled()
		w.requireValue("key", "new")
	})
}

func TestOldCommitArrivesAfterALaterMove(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 500)
		old := w.trap(request[*protocol.Commit], late)
		w.assign("b", "[A, Z]")
		w.assign("a", "[A, Z]")

		second := w.trap(chunkNumber(2), held)
		w.move("b", "[A, Z]")
		second.await()
		old.release() // while b has only part of the span
		assert.Len(t, w.status().Moves, 1, "the new move is still open")
		second.release()
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("b"))
	})
}

func TestOldPollReplyArrivesAfterAFreeze(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		source := w.dialServer("a")
		// This reply shows a as the holder, with no move open.
		old := w.trap(func(p simnet.Packet) bool {
			part, ok := p.Reply.(*protocol.Assignment)
			return ok && p.To == "a" && !part.Unchanged
		}, held)
		w.move("b", "[A, Z]")
		old.await()
		commit := w.trap(request[*protocol.Commit], held)
		commit.await()

		old.release()
		require.ErrorIs(t, source.Put(w.within(1100*time.Millisecond), "key", "while frozen"), client.ErrUnknownOutcome)
		assert.Equal(t, "old", w.keysOn("a")["key"])
		commit.release()
		w.requireSettled()
		w.requireValue("key", "old")
	})
}

func TestSenderNeverHearsOfItsCommit(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "old")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, Z]")
		commit.await()
		heal := w.net.Block("controller", "a")
		commit.release()
		require.NoError(t, w.dial("caller").Put(t.Context(), "key", "new"))

		source := w.dialServer("a")
		for range 6 {
			_, err := source.Get(t.Context(), "key")
			require.ErrorIs(t, err, client.ErrUnavailable, "however long it waits, a must not serve its old copy")
		}
		heal()
		w.requireSettled()
		w.requireValue("key", "new")
	})
}

func TestCommitLosesItsRace(t *testing.T) {
	for interference, interfere := range map[string]func(*world){
		"the receiver leaves":       func(w *world) { require.NoError(w.t, w.admin.Leave(w.t.Context(), "b:1")) },
		"the range is moved back":   func(w *world) { w.move("a", "[K, K]") },
		"the receiver is restarted": func(w *world) { w.kill("b"); w.start("b") },
	} {
		t.Run(interference, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				want := w.fill("key", 300)
				commit := w.trap(request[*protocol.Commit], held)
				w.move("b", "[A, Z]")
				commit.await()
				interfere(w)
				retry := w.trap(request[*protocol.Begin], held)
				commit.release()

				w.awaitEvent("a", "commit-lost")
				assert.Equal(t, want, w.keysOn("a"))
				retry.release()
				w.requireSettled()
				w.requireValue("key0299", want["key0299"])
				assert.Empty(t, w.status().Losses)
			})
		})
	}
}

func TestDelayedDeleteArrivesAfterALaterPut(t *testing.T) {
	for _, putter := range []string{"the same caller", "another caller"} {
		t.Run(putter, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				deleter := w.admin
				if putter == "another caller" {
					deleter = w.dial("caller")
				}
				original := w.trap(request[*protocol.Write], late)
				_, err := deleter.Delete(t.Context(), "key")
				require.ErrorIs(t, err, client.ErrNotFound)
				w.put("key", "stays")
				original.release()
				w.requireValue("key", "stays")
			})
		})
	}
}

func TestOperatorCommandsApplyOnce(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.trap(replyTo[*protocol.Join], lost)
		require.NoError(t, w.admin.Join(t.Context(), "c:1"), "the retry is not told that c is a member")

		original := w.trap(request[*protocol.Move], late)
		w.move("a", "[A, Z]")
		w.move("b", "[A, Z]")
		original.release()
		config, err := w.admin.Query(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "a:1: \nb:1: [A, Z]\nc:1: \n", config.String())
	})
}

func TestBeginReplyLost(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("key", "value")
		w.trap(replyTo[*protocol.Begin], lost)
		w.move("b", "[A, Z]")
		require.NoError(t, w.admin.Wait(w.within(2*time.Second)), "a aborts the move that it never heard of, and begins anew")
		w.requireValue("key", "value")
	})
}

func TestControllerAbortsAStalledMove(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 500)
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[A, Z]")
		second.await()
		w.net.Isolate("a")
		w.awaitEvent("b", "move-dropped")
		assert.Empty(t, w.status().Moves)
	})
}

func TestControllerUnreachable(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.put("apple", "")
		w.net.Isolate("controller")
		for range 30 {
			w.trap(replyTo[*protocol.Write], lost) // so that the client wants to refresh
			require.NoError(t, w.admin.MultiPut(w.within(time.Second), []string{"apple", "pear"}, []string{"1", "2"}))
			w.requireValue("pear", "2")
			time.Sleep(10 * time.Second)
		}
	})
}

func TestOutcomeIsNeverOverstated(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.kill("a")
		time.Sleep(time.Second)
		err := w.admin.Put(t.Context(), "apple", "never sent")
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.NotErrorIs(t, err, client.ErrUnknownOutcome)
		require.ErrorContains(t, err, "a:1")

		err = w.admin.MultiPut(t.Context(), []string{"apple", "pear"}, []string{"never sent", "applied"})
		require.ErrorIs(t, err, client.ErrUnknownOutcome)
		require.NotErrorIs(t, err, client.ErrUnavailable)

		w.net.Block("b", "admin")
		require.ErrorIs(t, w.admin.Put(t.Context(), "pear", "applied unheard"), client.ErrUnknownOutcome)
		assert.Equal(t, "applied unheard", w.keysOn("b")["pear"])
	})
}
