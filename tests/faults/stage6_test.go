package faults

import (
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Late messages and old configs.

func TestStage6LateWrite(t *testing.T) {
	t.Run("at one server", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			_, arrive := w.delayFirst(request[*protocol.Write], simnet.Fate{})
			w.put("kiwi", "first")
			w.put("kiwi", "second")
			arrive.open()
			w.expectValue("kiwi", "second", "a late copy of a Put arrived after the same caller's next Put, and was applied")
		})
	})
	t.Run("after a move", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.transfer("b", "[K, K]")
			caller := w.dial("caller")
			_, arrive := w.delayFirst(func(packet simnet.Packet) bool { return request[*protocol.Write](packet) && packet.To == "b" }, lost)
			written := inBackground(func() error { return caller.Put(t.Context(), "kiwi", "first") })
			w.transfer("a", "[K, K]")
			w.expectSuccess(written(), "a Put could not reach b, the key moved to a, and the retry failed")
			w.expectSuccess(caller.Put(t.Context(), "pear", "green"), "the caller's next write was refused")
			w.put("kiwi", "second")
			w.transfer("b", "[K, K]")
			arrive.open()
			w.expectValue("kiwi", "second", "a late copy of a Put reached b, which had not learnt from a that the caller had since written another key")
		})
	})
}

func TestStage6OldRecord(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		caller := w.dial("caller")
		w.expectSuccess(caller.Put(t.Context(), "apple", "red"), "a Put failed")
		resume := w.leaveUnanswered(func() error { return caller.Append(t.Context(), "pear", "+1") }, "b")
		w.transfer("b", "[A, M]")
		w.expectSuccess(resume(), "the reply to an Append was lost, and its retry failed")
		w.expectValue("pear", "+1", "b applied an Append, unheard. A move then brought an older record of the same caller, and b applied the retry too")
	})
}

func TestStage6RepeatedChunk(t *testing.T) {
	t.Run("the first copy is late", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			keys := slices.Sorted(maps.Keys(w.fill("key", 200)))
			values := slices.Repeat([]string{"new"}, len(keys))
			written := newLatch()
			sent, arrive := w.delayFirst(chunkWithRows, simnet.Fate{Hold: written.done})
			w.move("b", "[A, Z]")
			w.reach(sent.done, "a chunk")
			w.expectSuccess(w.admin.MultiPut(t.Context(), keys, values), "a MultiPut failed during the copy")
			commit := w.trap(request[*protocol.Commit], held)
			written.open()
			w.reach(commit.caught, "a Commit")

			arrive.open()
			commit.release()
			w.expectMovesToEnd(time.Minute, "a chunk arrived twice, and the move never ended")
			for _, key := range keys {
				w.expectValue(key, "new", "a late copy of an early chunk arrived after the move's last, and undid a write")
			}
		})
	})
	t.Run("the first reply is lost", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "brown")
			answered := map[[2]uint64]bool{}
			w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
				if !replyTo[*protocol.Chunk](packet) {
					return simnet.Fate{}
				}
				chunk := packet.Request.(*protocol.Chunk)
				id := [2]uint64{chunk.Move, chunk.Tally.Chunks}
				first := !answered[id]
				answered[id] = true
				return simnet.Fate{Lose: first}
			})
			w.move("b", "[A, Z]")
			w.expectMovesToEnd(time.Minute, "the first reply to each chunk was lost, and the move never ended. Is the second copy confirmed?")
			w.expectValue("kiwi", "brown", "each chunk arrived twice")
		})
	})
}

func TestStage6ChunkOfAClosedMove(t *testing.T) {
	for _, when := range []string{"during", "after"} {
		t.Run(when, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.put("kiwi", "old")
				sent, arrive := w.delayFirst(chunkWithRows, lost)
				w.move("b", "[A, Z]")
				w.reach(sent.done, "a chunk")
				w.transfer("a", "[A, Z]") // The controller aborts the move.
				w.put("kiwi", "new")

				commit := w.trap(request[*protocol.Commit], held)
				w.move("b", "[A, Z]")
				w.reach(commit.caught, "a Commit")
				if when == "during" {
					arrive.open()
				}
				commit.release()
				w.expectMovesToEnd(time.Minute, "a move was aborted, and the next one never ended")
				arrive.open()
				w.expectValue("kiwi", "new", "a chunk of an aborted move reached b "+when+" a later move of the same range, and b stored its rows")
			})
		})
	}
}

// rememberConfig keeps the first whole config that host is sent from now on. The other
// packets meet the fate that rule gives them.
func (w *world) rememberConfig(host string, rule simnet.Rule) *atomic.Pointer[protocol.Assignment] {
	var old atomic.Pointer[protocol.Assignment]
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if config, ok := packet.Reply.(*protocol.Assignment); ok && packet.To == host && !config.Unchanged {
			old.CompareAndSwap(nil, config)
		}
		return rule(packet)
	})
	return &old
}

// answerPollsWith gives host an old config for a second. No Commit or Abort gets through meanwhile.
func (w *world) answerPollsWith(old *protocol.Assignment, host string) {
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if replyTo[*protocol.Poll](packet) && packet.To == host {
			return simnet.Fate{Instead: old}
		}
		return simnet.Fate{Lose: request[*protocol.Commit](packet) || request[*protocol.Abort](packet)}
	})
	time.Sleep(time.Second)
}

func TestStage6OldConfig(t *testing.T) {
	t.Run("at the receiver", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "brown")
			old := w.rememberConfig("b", func(simnet.Packet) simnet.Fate { return simnet.Fate{} })
			w.transfer("b", "[A, Z]")
			w.answerPollsWith(old.Load(), "b")
			w.net.SetRule(nil)
			w.expectValue("kiwi", "brown", "b accepted an old config, from before it held the range, and so deleted the keys")
		})
	})
	t.Run("at the sender", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "old")
			committing, arrive := newLatch(), newLatch()
			old := w.rememberConfig("a", func(packet simnet.Packet) simnet.Fate {
				if !request[*protocol.Commit](packet) {
					return simnet.Fate{Lose: request[*protocol.Abort](packet)}
				}
				committing.close()
				return simnet.Fate{Hold: arrive.done, Cut: true}
			})
			w.move("b", "[A, Z]")
			w.reach(committing.done, "a Commit")

			written := inBackground(func() error { return w.admin.Put(t.Context(), "kiwi", "new") })
			w.answerPollsWith(old.Load(), "a")
			arrive.open()
			w.net.SetRule(nil)
			w.expectSuccess(written(), "a Commit came late, and the range was never served again")
			w.expectMovesToEnd(time.Minute, "a Commit came late, and the move never ended")
			w.expectValue("kiwi", "new", "a accepted an old config, from before the move opened, and took a write while its Commit was still on the way")
		})
	})
}
