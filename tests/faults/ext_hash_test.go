package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/protocol"
)

var (
	memory = layout{controller: inMemory, "a": inMemory, "b": inMemory, "c": inMemory}
	ring   = settings{virtualNodes: 256}
)

func (w *world) holders() map[string]string {
	holders := map[string]string{}
	for _, host := range w.hosts() {
		if w.machine(host).server != nil {
			for key := range w.keysOn(host) {
				holders[key] = host
			}
		}
	}
	return holders
}

func TestFourthServerTakesAQuarterAndNoOtherKeyMoves(t *testing.T) {
	simulateWith(t, memory, ring, func(t *testing.T, w *world) {
		w.wait()
		const total = 4000
		w.fill("key", total)
		before := w.holders()
		w.start("d")
		w.requireSettled()

		after := w.holders()
		require.Len(t, after, total)
		for key, holder := range after {
			require.Contains(t, []string{before[key], "d"}, holder, key)
		}
		assert.InDelta(t, 0.25, float64(len(w.keysOn("d")))/total, 0.04)
		config, err := w.admin.Query(t.Context())
		require.NoError(t, err)
		assert.Regexp(t, `^([a-d]:1: 2\d\.\d% of the ring\n){4}$`, config.String())

		require.NoError(t, w.shutDown("d"))
		w.requireSettled()
		assert.Equal(t, before, w.holders())
	})
}

func TestRingSurvivesTheControllersRestart(t *testing.T) {
	simulateWith(t, disks, ring, func(t *testing.T, w *world) {
		w.wait()
		w.fill("key", 300)
		before := w.holders()
		require.NoError(t, w.admin.Leave(t.Context(), "c:1"))
		w.wait()
		for range 50 { // so that the ring comes back from a snapshot
			require.NoError(t, w.admin.Balance(t.Context()))
		}
		require.Positive(t, w.journal.Count(controller, "snapshot-taken"))

		w.kill(controller)
		w.virtualNodes = 8
		require.ErrorContains(t, w.tryStart(controller), "created with 256 virtual nodes")
		w.virtualNodes = 0
		w.start(controller)
		require.NoError(t, w.admin.Join(t.Context(), "c:1"))
		w.requireSettled()
		assert.Equal(t, before, w.holders())
		require.ErrorIs(t, w.admin.Move(t.Context(), "a:1", common.Shard{}), client.ErrInvalid)
	})
}

func TestRingDrainsPastADeadServer(t *testing.T) {
	simulateWith(t, memory, ring, func(t *testing.T, w *world) {
		w.wait()
		w.fill("key", 300)
		want := len(w.keysOn("b")) + len(w.keysOn("c"))
		w.kill("a")
		require.NoError(t, w.shutDown("b"))
		time.Sleep(time.Second)
		assert.Len(t, w.keysOn("c"), want)
	})
}

func TestCountIsExactAtEveryStepOfAMove(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		requireCount := func(want int) error {
			got, err := w.admin.Count(t.Context())
			assert.Equal(t, want, got)
			return err
		}
		require.NoError(t, requireCount(0))
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.fill("key", 500)
		w.fill("pear", 7)
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[K, K]")
		second.await()
		require.NoError(t, requireCount(507))

		commit := w.trap(request[*protocol.Commit], held)
		second.release()
		commit.await()
		counted := inBackground(func() error { return requireCount(507) })
		commit.release()
		require.NoError(t, counted())
	})
}

func TestIncrementWithALostReplyAppliesOnce(t *testing.T) {
	simulate(t, two, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		for want := range int64(3) {
			w.trap(replyTo[*protocol.Write], lost)
			sum, err := w.admin.Increment(t.Context(), "n", 1)
			require.NoError(t, err)
			assert.Equal(t, want+1, sum)
			w.requireValue("n", fmt.Sprint(sum))
		}
	})
}
