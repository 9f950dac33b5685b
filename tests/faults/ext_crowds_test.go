//go:build !race

package faults

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/tests/harness/cluster"
)

// Many servers join or leave at once. Simulated time does not pass while a program
// computes, so the controller has a disk, and every message takes a millisecond.

func numbered(from, to int) (hosts []string) {
	for i := from; i < to; i++ {
		hosts = append(hosts, fmt.Sprintf("s%03d", i))
	}
	return hosts
}

// simulateCrowd starts n servers with some keys on each, and a caller whose calls must not fail.
func simulateCrowd(t *testing.T, n int, options settings, test func(*testing.T, *world)) {
	simulateWith(t, layout{controller: onDisk}, options, func(t *testing.T, w *world) {
		w.start(numbered(0, n)...)
		require.NoError(t, w.admin.Balance(t.Context()))
		w.wait()
		items := map[string]string{}
		for i := range 5000 {
			items[fmt.Sprintf("%02x-key", i*7919%65536)] = fmt.Sprint(i)
		}
		keys, values := cluster.Unzip(items)
		require.NoError(t, w.admin.MultiPut(t.Context(), keys, values))
		w.net.SetRule(func(simnet.Packet) simnet.Fate { return simnet.Fate{Delay: time.Millisecond} })

		var calling sync.WaitGroup
		var stop atomic.Bool
		kv := w.dial("caller")
		calling.Go(func() {
			for i := 0; !stop.Load() && assert.NoError(t, cluster.PutAndGet(t.Context(), kv, keys[i%len(keys)], values[i%len(keys)])); i++ {
				time.Sleep(100 * time.Millisecond)
			}
		})
		defer calling.Wait()
		defer stop.Store(true)

		test(t, w)
		w.requireSettled()
		cluster.RequireItems(t, w.admin, items)
		assert.Empty(t, w.status().Losses)
	})
}

func TestARingDoublesTwice(t *testing.T) {
	simulateCrowd(t, 50, settings{virtualNodes: 16}, func(t *testing.T, w *world) {
		for _, size := range []int{50, 100} {
			w.start(numbered(size, 2*size)...)
			w.wait() // within a minute
		}
		assert.Len(t, w.status().Servers, 200)
	})
}

func TestMovesAreAdmittedAFewAtATime(t *testing.T) {
	simulateCrowd(t, 20, settings{virtualNodes: 64}, func(t *testing.T, w *world) {
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if request[*protocol.Chunk](packet) {
				return simnet.Fate{Delay: 200 * time.Millisecond}
			}
			return simnet.Fate{}
		})
		w.start(numbered(20, 40)...)
		most := 0
		w.await("the moves", func() bool {
			status := w.status()
			most = max(most, len(status.Moves))
			return len(status.Pending) == 0
		})
		assert.Equal(t, 32, most)
	})
}

func TestServersThatStopAtOnceDrainWhole(t *testing.T) {
	for what, c := range map[string]struct {
		options       settings
		servers, stay int
	}{
		"half of a ring":        {settings{virtualNodes: 16}, 70, 35},
		"all but one of a ring": {settings{virtualNodes: 16}, 40, 1},
		"all but one range":     {settings{}, 36, 1},
	} {
		t.Run(what, func(t *testing.T) {
			simulateCrowd(t, c.servers, c.options, func(t *testing.T, w *world) {
				require.NoError(t, atOnce(numbered(0, c.servers-c.stay), w.shutDown))
			})
		})
	}
}

func TestADrainThatWaitsMinutesForItsTurnDoesNotGiveUp(t *testing.T) {
	simulateCrowd(t, 30, settings{virtualNodes: 16}, func(t *testing.T, w *world) {
		w.net.SetRule(func(packet simnet.Packet) simnet.Fate {
			if chunkNumber(1)(packet) {
				gate := make(chan struct{})
				time.AfterFunc(time.Second, func() { close(gate) })
				return simnet.Fate{Hold: gate}
			}
			return simnet.Fate{}
		})
		require.NoError(t, atOnce(numbered(0, 29), w.shutDown))
	})
}

func TestARingsConfigShrinksWithTheRing(t *testing.T) {
	const virtualNodes = 16
	simulateCrowd(t, 30, settings{virtualNodes: virtualNodes}, func(t *testing.T, w *world) {
		require.NoError(t, atOnce(numbered(0, 28), w.shutDown))
		time.Sleep(5 * time.Second)
		config := w.wholeConfig()
		assert.LessOrEqual(t, len(config.Shards), 2*virtualNodes+1)
		assert.LessOrEqual(t, len(config.Holdings), len(config.Shards)+2*16)
	})
}

func TestHoldingsDoNotGrowWithTheMoves(t *testing.T) {
	simulateLayout(t, memory, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		items := w.fill("k", 300)
		for _, key := range slices.Sorted(maps.Keys(items)) {
			w.move("b", fmt.Sprintf("[%s, %[1]s]", key))
			time.Sleep(300 * time.Millisecond)
		}
		w.assign("b", "[0, Z]")
		time.Sleep(3 * time.Second)
		assert.LessOrEqual(t, len(w.wholeConfig().Holdings), 1+16)
		assert.Equal(t, items, w.keysOn("b"))
	})
}

func (w *world) wholeConfig() *protocol.Config {
	remote := w.remote()
	config, err := protocol.Expect[*protocol.Config](remote.Pool.Call(w.t.Context(), remote.Controller, &protocol.Query{}))
	require.NoError(w.t, err)
	return config
}
