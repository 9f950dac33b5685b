package faults

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/internal/sim/simnet"
)

// Polling and copying. Nobody writes during a move in these tests.

// expectKeys fails with the story unless host serves exactly these keys and values.
func (w *world) expectKeys(host string, want map[string]string, story string) {
	w.t.Helper()
	got := w.keysOn(host)
	require.True(w.t, maps.Equal(want, got), "%s. %s has %d keys, and should have the %d that were written.", story, host, len(got), len(want))
}

func TestStage3SlowMove(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		want := w.fill("key", 500)
		w.put("pear", "green")
		copying := newLatch()
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if !chunkWithRows(packet) || packet.To != "b" {
				return simnet.Fate{}
			}
			copying.close()
			return simnet.Fate{Delay: 900 * time.Millisecond}
		})
		w.move("b", "[A, M]")
		w.reach(copying.done, "a chunk")

		expectNoAbort := func() {
			require.Zero(t, w.journal.Count("b", "move-dropped"),
				"a move that lasted for several polls was aborted, though nothing had failed. Does each poll start another mover for the same owner?")
		}
		w.move("c", "[N, Z]")
		time.Sleep(800 * time.Millisecond)
		expectNoAbort() // Rival movers can hold up the move to c too, and are then the cause to name.
		w.expectKeys("c", map[string]string{"pear": "green"}, "a slow move to b held up a quick one to c")

		time.Sleep(2 * time.Second)
		expectNoAbort()
		w.expectMovesToEnd(time.Minute, "a slow move never ended")
		w.expectKeys("b", want, "a move committed, but the receiver had not been sent every row, and a last parcel")
	})
}

func TestStage3MovesAtOnce(t *testing.T) {
	t.Run("two servers swap", swapRanges)
	t.Run("two servers send to a third", shareAReceiver)
}

func shareAReceiver(t *testing.T) {
	simulate(t, three, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.put("apple", "red")
		w.put("pear", "green")
		slow := w.trap(chunkWithRows, held)
		w.move("c", "[A, M]")
		w.reach(slow.caught, "a chunk")
		w.move("c", "[N, Z]")
		time.Sleep(800 * time.Millisecond)
		slow.release()
		w.expectMovesToEnd(time.Minute, "a and b were both to send to c, and never finished")
		w.expectKeys("c", map[string]string{"apple": "red", "pear": "green"}, "two moves to c were open at once, the later one overtook the earlier, and keys were lost")
	})
}

func swapRanges(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		low, high := w.fill("apple", 200), w.fill("pear", 200)
		w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: 50 * time.Millisecond} })
		w.move("a", "[N, Z]")
		w.move("b", "[A, M]")
		w.expectMovesToEnd(time.Minute, "a and b were to swap their ranges, and never finished")
		const story = "a move committed, but the receiver had not been sent every row, and a last parcel"
		w.expectKeys("a", high, story)
		w.expectKeys("b", low, story)
	})
}

func TestStage3FailedMove(t *testing.T) {
	for _, which := range []string{"every chunk", "the last chunk"} {
		t.Run(which, func(t *testing.T) {
			simulate(t, two, func(t *testing.T, w *world) {
				w.assign("a", "[A, Z]")
				w.put("kiwi", "brown")
				w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
					return simnet.Fate{Lose: lastChunk(packet) || which == "every chunk" && chunkIn(packet) != nil}
				})
				w.move("b", "[A, Z]")
				time.Sleep(8 * time.Second)
				w.expectValue("kiwi", "brown", which+" was lost on its way to b, so the move must not commit, and a must go on serving its keys")

				w.net.SetRule(nil)
				w.expectMovesToEnd(time.Minute, "one attempt to move failed, and a never made another")
				w.expectValue("kiwi", "brown", "a move failed, and the next one did not carry the keys")
			})
		})
	}
}
