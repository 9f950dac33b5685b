package faults

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Lost replies.

// longestSetback is how long one lost message may hold up a move. The controller
// aborts a forgotten move by itself, but only much later.
const longestSetback = 3 * time.Second

// loseRepliesToWrites loses that many of the next ones, in place of any other rule.
func (w *world) loseRepliesToWrites(count int) {
	w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
		if !replyTo[*protocol.Write](packet) || count == 0 {
			return simnet.Fate{}
		}
		count--
		return lost
	})
}

func TestStage5WriteReplyLost(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		require.NoError(t, w.dial("caller").Put(t.Context(), "kiwi", "old"))
		var newID atomic.Bool
		loseOneReply := func() {
			var first *protocol.Write
			w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
				write, isWrite := packet.Request.(*protocol.Write)
				switch {
				case !isWrite || packet.Reply == nil:
				case first == nil:
					first = write
					return lost
				case write.RequestID != first.RequestID:
					newID.Store(true)
				}
				return simnet.Fate{}
			})
		}

		loseOneReply()
		w.expectSuccess(w.admin.Append(t.Context(), "kiwi", "+1"), "the reply to an Append was lost, and its retry failed")
		story := "the reply to an Append was lost, and the server applied the retry too, though it had the same request ID"
		if newID.Load() {
			story = "the reply to an Append was lost, and the retry had a new request ID, so the server took it for another write"
		}
		w.expectValue("kiwi", "old+1", story)
		w.expectSuccess(w.admin.Append(t.Context(), "kiwi", "+2"), "the caller's next write was refused")
		w.expectValue("kiwi", "old+1+2", "the caller's next write was taken for a retry of the one before")

		loseOneReply()
		old, err := w.admin.Delete(t.Context(), "kiwi")
		const answer = "the reply to a Delete was lost, and its retry should get the first answer: the old value"
		w.expectSuccess(err, answer)
		require.Equal(t, "old+1+2", old, answer)

		w.loseRepliesToWrites(2)
		w.expectSuccess(w.admin.Append(t.Context(), "pear", "+1"), "two replies to an Append were lost, and its third attempt failed")
		w.expectValue("pear", "+1", "two replies to an Append were lost, and the server had forgotten the write after its first retry")
	})
}

func TestStage5RetryFollowsItsKey(t *testing.T) {
	for _, when := range []string{"before the move", "during the copy"} {
		t.Run(when, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.fill("key", 200)
				caller := w.dial("caller")
				startMove := func() { w.move("b", "[A, Z]") }
				if when == "during the copy" {
					chunk := w.trap(chunkWithRows, held)
					startMove()
					w.reach(chunk.caught, "a chunk")
					startMove = chunk.release
				}
				resume := w.leaveUnanswered(func() error { return caller.Append(t.Context(), "kiwi", "+1") }, "a")
				startMove()
				w.expectMovesToEnd(5*time.Second, "a client was waiting for a reply, and the move did not end")

				w.expectSuccess(resume(), "the reply to an Append was lost, the key moved, and the retry failed")
				w.expectValue("kiwi", "+1", "a applied an Append "+when+", and the reply was lost. The retry went to b, which did not know of it")
			})
		})
	}
	t.Run("at every step", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("apple", "red")
			var appends []func() error
			moments := w.moveWithAWriteAtEveryStep(func(packet simnet.Packet) simnet.Fate {
				return simnet.Fate{Lose: replyTo[*protocol.Write](packet) && packet.From == "a"}
			}, func(key string) {
				appends = append(appends, inBackground(func() error { return w.admin.Append(t.Context(), key, "+1") }))
			})
			for i, moment := range moments {
				w.expectSuccess(appends[i](), "the reply to an Append was lost, the key moved, and the retry failed")
				w.expectValue(fmt.Sprint("key", i), "+1", "a applied an Append "+moment+", and the reply was lost. "+
					"The retry went to b, which did not know of it. Until the range is frozen, records change too")
			}
		})
	})
}

func TestStage5MultiPutRegrouped(t *testing.T) {
	for _, reached := range [][]string{{"a", "b"}, {"a"}} {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, M]")
			w.assign("b", "[N, Z]")
			caller := w.dial("caller")
			resume := w.leaveUnanswered(func() error {
				return caller.MultiPut(t.Context(), []string{"apple", "pear"}, []string{"first", "first"})
			}, reached...)
			w.put("apple", "second")
			if len(reached) == 2 {
				w.put("pear", "second")
			}
			w.transfer("b", "[A, M]")
			w.expectSuccess(resume(), "the replies to a MultiPut were lost, its keys moved, and the retry failed")

			const again = "a and b each applied one key of a MultiPut, unheard, and another client overwrote both. Then b got both keys, and applied one again"
			if len(reached) == 2 {
				w.expectValue("apple", "second", again)
				w.expectValue("pear", "second", again)
				return
			}
			const half = "only a applied its key of a MultiPut, unheard. Then b got both keys, and had to apply the other key alone"
			w.expectValue("apple", "second", half)
			w.expectValue("pear", "first", half)
		})
	}
	t.Run("the retry is unheard too", retryHalfOfAMultiPutUnheard)
}

func retryHalfOfAMultiPutUnheard(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		caller := w.dial("caller")
		resume := w.leaveUnanswered(func() error {
			return caller.MultiPut(t.Context(), []string{"apple", "pear"}, []string{"first", "first"})
		}, "a")
		w.put("apple", "second")
		w.transfer("b", "[A, M]")
		w.loseRepliesToWrites(4) // The first may be refusals, of a client whose config is old.
		time.Sleep(time.Second)
		w.expectSuccess(resume(), "the replies to a MultiPut were lost, its keys moved, and the retry failed")
		w.expectValue("apple", "second", "a applied one key of a MultiPut, unheard. Then b got both keys, and applied the other, also unheard. "+
			"At the next retry, b had forgotten the first key")
	})
}

func TestStage5CommitUnheard(t *testing.T) {
	t.Run("the reply is lost", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "old")
			commit := w.trap(request[*protocol.Commit], held)
			w.move("b", "[A, Z]")
			w.reach(commit.caught, "a Commit")
			heal := w.net.Block(controller, "a")
			commit.release()
			w.expectSuccess(w.dial("caller").Put(t.Context(), "kiwi", "new"), "the move committed, and b does not take writes")

			sender := w.dialServer("a")
			for range 45 {
				value, err := sender.Get(w.within(2*time.Second), "kiwi")
				require.Error(t, err, "the move committed and b took put kiwi=new, but a heard nothing from the controller, gave up waiting, and answered get kiwi with %q", value)
			}
			heal()
			w.expectMovesToEnd(time.Minute, "a can hear the controller again, and the move does not end")
			w.expectValue("kiwi", "new", "a heard of its commit late")
		})
	})
	t.Run("the request arrives after its call has failed", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "old")
			sent, arrive := w.delayFirst(func(packet simnet.Packet) bool {
				return request[*protocol.Commit](packet) || request[*protocol.Abort](packet)
			}, lost)
			w.move("b", "[A, Z]")
			w.reach(sent.done, "a Commit")
			written := inBackground(func() error { return w.admin.Put(t.Context(), "kiwi", "new") })
			time.Sleep(5 * time.Second)
			arrive.open()
			w.net.SetRule(nil)
			w.expectSuccess(written(), "a Commit came late, and the range was never served again")
			w.expectMovesToEnd(time.Minute, "a Commit came late, and the move never ended")
			w.expectValue("kiwi", "new", "a's call of Commit failed, and a took a write while the move was still open. Then that Commit arrived")
		})
	})
	t.Run("the request is lost", func(t *testing.T) {
		simulate(t, two, func(t *testing.T, w *world) {
			w.assign("a", "[A, Z]")
			w.put("kiwi", "old")
			commit := w.trap(request[*protocol.Commit], lost)
			w.move("b", "[A, Z]")
			w.reach(commit.caught, "a Commit")
			w.expectMovesToEnd(longestSetback, "a Commit was lost on its way to the controller, and a did not ask again")
			w.expectValue("kiwi", "old", "a Commit was lost on its way to the controller")
		})
	})
}

func TestStage5BeginReplyLost(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("kiwi", "brown")
		w.trap(replyTo[*protocol.Begin], lost)
		w.move("b", "[A, Z]")
		w.expectMovesToEnd(longestSetback, "the reply to Begin was lost, so a move is open that nobody is sending, and it keeps any other from beginning")
		w.expectValue("kiwi", "brown", "the reply to Begin was lost, and the move committed without its keys")
	})
}
