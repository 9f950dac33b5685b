package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// Writes during the copy. No message is lost in these tests.

func TestStage4WritesDuringTheCopy(t *testing.T) {
	t.Run("one move", writeDuringOneCopy)
	t.Run("two moves", writeDuringTwoCopies)
	t.Run("two writes of one key", writeTwiceDuringTheCopy)
}

func writeTwiceDuringTheCopy(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 200)
		chunk := w.trap(chunkWithRows, held)
		w.move("b", "[A, Z]")
		w.reach(chunk.caught, "a chunk")
		const failed = "a write failed during the copy"
		w.expectSuccess(w.admin.MultiPut(t.Context(), []string{"key0001", "key0002"}, []string{"first", "first"}), failed)
		_, err := w.admin.MultiDelete(t.Context(), []string{"key0000", "key0001"})
		w.expectSuccess(err, failed)
		w.expectSuccess(w.admin.MultiPut(t.Context(), []string{"key0000", "key0002"}, []string{"second", "second"}), failed)
		chunk.release()

		w.expectMovesToEnd(time.Minute, "clients wrote during the copy, and the move never ended")
		const story = "a acknowledged %s of one key during the copy, and b did not end up with the later of the two"
		w.expectValue("key0000", "second", fmt.Sprintf(story, "a Delete and then a Put"))
		w.expectValue("key0001", absent, fmt.Sprintf(story, "a Put and then a Delete"))
		w.expectValue("key0002", "second", fmt.Sprintf(story, "two Puts"))
	})
}

func writeDuringTwoCopies(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("apple", 200)
		w.fill("pear", 200)
		var copies []*trap
		for _, move := range [][3]string{{"b", "[A, M]", "apple0000"}, {"c", "[N, Z]", "pear0000"}} {
			chunk := w.trap(func(packet simnet.Packet) bool { return chunkWithRows(packet) && packet.To == move[0] }, held)
			w.move(move[0], move[1])
			w.reach(chunk.caught, "a chunk")
			w.expectSuccess(w.admin.Put(t.Context(), move[2], "new"), "a Put failed during the copy")
			copies = append(copies, chunk)
		}
		for _, chunk := range copies {
			chunk.release()
			time.Sleep(100 * time.Millisecond)
		}
		w.expectMovesToEnd(time.Minute, "clients wrote during two copies, and the moves never ended")
		for _, key := range []string{"apple0000", "pear0000"} {
			w.expectValue(key, "new", "a acknowledged a Put while it was copying one range to b and another to c, and the write was lost")
		}
	})
}

func writeDuringOneCopy(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 500)
		const slowChunk = 400 * time.Millisecond
		copying, committing := newLatch(), newLatch()
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if request[*protocol.Commit](packet) {
				committing.close()
			}
			if chunkWithRows(packet) && (!copying.isOpen() || len(chunkIn(packet).Rows) >= 50) {
				copying.close()
				return simnet.Fate{Delay: slowChunk}
			}
			return simnet.Fate{}
		})
		w.move("b", "[A, M]")
		w.reach(copying.done, "a chunk")

		const waited = "a client had to wait while the bulk of the keys was sent, but only the last changes may keep it waiting"
		ctx := w.within(slowChunk / 2)
		w.expectSuccess(w.admin.MultiPut(ctx, []string{"key0000", "key0499", "kiwi"}, []string{"new", "new", "new"}), waited)
		w.expectSuccess(w.admin.Put(ctx, "pear", "stays"), waited)
		_, err := w.admin.MultiDelete(ctx, []string{"key0001", "key0498"})
		w.expectSuccess(err, waited)
		for i := 0; i < 200 && !committing.isOpen(); i++ {
			_, err := w.admin.Get(w.within(slowChunk/2), "key0000")
			w.expectSuccess(err, waited)
			time.Sleep(slowChunk / 4)
		}

		w.expectMovesToEnd(time.Minute, "clients wrote during the copy, and the move never ended")
		for _, key := range []string{"key0000", "key0499", "kiwi"} {
			w.expectValue(key, "new", "a acknowledged a Put while it was copying the range to b, and b never got that write")
			want[key] = "new"
		}
		for _, key := range []string{"key0001", "key0498"} {
			w.expectValue(key, absent, "a acknowledged a Delete while it was copying the range to b, and the key came back at b")
			delete(want, key)
		}
		w.expectKeys("b", want, "keys that nobody wrote during the copy were lost")
	})
}

func TestStage4WritesAtEveryStep(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("apple", "red")
		moments := w.moveWithAWriteAtEveryStep(func(simnet.Packet) simnet.Fate { return simnet.Fate{} }, func(key string) {
			w.expectSuccess(w.admin.Put(t.Context(), key, "written"), "a Put failed during a move")
		})
		w.expectMovesToEnd(time.Minute, "a client wrote all through a move, and the move never ended")
		for i, moment := range moments {
			w.expectValue(fmt.Sprint("key", i), "written", "a acknowledged a Put "+moment+", and b never got it. "+
				"Until the range is frozen a write can come at any moment, also between two calls of Locked")
		}
	})
}

func TestStage4ReadAfterTheCommit(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.put("kiwi", "old")
		committing, heard := newLatch(), newLatch()
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if request[*protocol.Commit](packet) {
				committing.close()
			}
			if committing.isOpen() && replyTo[*protocol.Poll](packet) && packet.To == "a" {
				return simnet.Fate{Hold: heard.done}
			}
			return simnet.Fate{}
		})
		w.move("b", "[A, Z]")
		w.reach(committing.done, "a Commit")
		time.Sleep(100 * time.Millisecond)

		w.expectSuccess(w.dial("caller").Put(t.Context(), "kiwi", "new"), "the move committed, and b does not take writes")
		value, err := w.dialServer("a").Get(w.within(300*time.Millisecond), "kiwi")
		require.Error(t, err, "the move committed and b took put kiwi=new, but a had not yet applied that config, and answered get kiwi with %q", value)

		heard.open()
		w.expectMovesToEnd(time.Minute, "a's poll was slow after the commit, and the move never ended")
		w.transfer("a", "[A, Z]")
		w.expectValue("kiwi", "new", "the range went to b and came back, and a does not serve it. Is it still frozen from the first move?")
	})
}

func TestStage4WriteDuringTheCommit(t *testing.T) {
	for _, outcome := range []string{"committed", "was aborted"} {
		t.Run(outcome, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.put("kiwi", "old")
				commit := w.trap(request[*protocol.Commit], held)
				w.move("b", "[A, Z]")
				w.reach(commit.caught, "a Commit")

				written := inBackground(func() error { return w.admin.Append(t.Context(), "kiwi", "+new") })
				if outcome != "committed" {
					w.move("a", "[A, Z]") // The controller aborts the move.
				}
				commit.release()
				w.expectSuccess(written(), "the move "+outcome+", and the range was never served again. Is it still frozen?")
				w.expectMovesToEnd(time.Minute, "the move "+outcome+", and the cluster did not come to rest")
				if outcome == "committed" {
					w.expectValue("kiwi", "old+new", "a acknowledged an Append while its Commit was on the way, and b never got it")
				} else {
					w.expectValue("kiwi", "old+new", "the controller aborted the move just before the Commit came, and a no longer had its keys")
				}
			})
		})
	}
}
