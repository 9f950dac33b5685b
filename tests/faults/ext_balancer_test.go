package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

// The balancer beside a real controller. Its own package tests what it decides.

func simulateDynamic(t *testing.T, shapes layout, test func(*testing.T, *world)) {
	t.Helper()
	simulateWith(t, shapes, settings{dynamic: true, pinTime: 20 * time.Second}, test)
}

// readFor asks for all the keys ten times a second.
func (w *world) readFor(lasts time.Duration, items map[string]string) {
	w.t.Helper()
	keys := slices.Sorted(maps.Keys(items))
	for range lasts / (100 * time.Millisecond) {
		_, err := w.admin.StatItems(w.t.Context(), keys)
		require.NoError(w.t, err)
		time.Sleep(100 * time.Millisecond)
	}
}

func (w *world) survey() *protocol.Survey {
	w.t.Helper()
	remote := w.remote()
	survey, err := protocol.Expect[*protocol.Survey](remote.Pool.Call(w.t.Context(), remote.Controller, &protocol.QuerySurvey{}))
	require.NoError(w.t, err)
	return survey
}

func TestADynamicClusterIsUsableAtOnceAndANewServerGetsItsKeys(t *testing.T) {
	simulateDynamic(t, layout{controller: inMemory, "a": inMemory}, func(t *testing.T, w *world) {
		w.fill("user:", 300)
		time.Sleep(2 * time.Second)
		w.start("b", "c")
		time.Sleep(5 * time.Second)
		w.requireSettled()
		for _, host := range three {
			assert.InDelta(t, 100, len(w.keysOn(host)), 10, host)
		}
	})
}

func TestAnIdleClusterEvensOutItsSizes(t *testing.T) {
	simulateDynamic(t, layout{controller: inMemory, "a": inMemory, "b": inMemory, "c": inMemory}, func(t *testing.T, w *world) {
		time.Sleep(5 * time.Second) // The servers share the empty keyspace, so that one will get all the keys.
		require.NoError(t, w.remote().Pause(t.Context(), true))
		for i := range 300 {
			require.NoError(t, w.admin.Put(t.Context(), fmt.Sprintf("user:%03d", i), strings.Repeat("v", 10_000)))
		}
		time.Sleep(10 * time.Second)
		plan, err := w.remote().Plan(w.within(time.Minute))
		require.NoError(t, err)
		assert.Contains(t, strings.Join(plan, "\n"), "they store 2.9 MiB and 0 KiB")

		require.NoError(t, w.remote().Pause(t.Context(), false))
		time.Sleep(10 * time.Second)
		w.requireSettled()
		for _, host := range three {
			assert.InDelta(t, 100, len(w.keysOn(host)), 25, host)
		}
	})
}

func TestAPinAndAPauseOutliveTheController(t *testing.T) {
	simulateDynamic(t, layout{controller: onDisk, "a": inMemory, "b": inMemory}, func(t *testing.T, w *world) {
		w.assign("a", "[U, U]")
		items := w.fill("user:", 100)
		for range 30 { // enough commands for a snapshot
			require.NoError(t, w.remote().Pause(t.Context(), true))
			w.move("a", "[U, U]")
		}
		w.restart(controller)
		time.Sleep(time.Second)
		plan, err := w.remote().Plan(w.within(time.Minute))
		require.NoError(t, err)
		assert.Contains(t, strings.Join(plan, "\n"), "paused; resume starts it again\npinned by an operator's move: [U, U]")

		require.NoError(t, w.remote().Pause(t.Context(), false))
		w.readFor(15*time.Second, items)
		assert.Len(t, w.keysOn("a"), 100, "the pin holds")
		require.NoError(t, w.remote().Pause(t.Context(), true))
		w.readFor(15*time.Second, items)
		assert.Len(t, w.keysOn("a"), 100, "the pause holds")
		require.NoError(t, w.remote().Pause(t.Context(), false))
		w.readFor(10*time.Second, items)
		assert.InDelta(t, 50, len(w.keysOn("a")), 8)
	})
}

func TestHoldingsAreJoinedAndKeepTheirKeys(t *testing.T) {
	simulateDynamic(t, layout{controller: onDisk, "a": onDisk, "b": onDisk}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		items := w.fill("key", 30)
		for i := range 19 {
			w.assign("b", fmt.Sprintf("[key%04d, key%04[1]d]", i))
		}
		w.assign("b", "[key0000, key0018]") // One shard is left, with a holding from each move.
		time.Sleep(2 * time.Second)
		assert.Len(t, w.survey().Config.Holdings, 3)
		w.restart("a", "b", controller)
		w.requireSettled()
		assert.Empty(t, w.status().Losses)
		for key, value := range items {
			w.requireValue(key, value)
		}
	})
}

func TestBalanceByKeysUnderEitherPlacement(t *testing.T) {
	for _, virtualNodes := range []int{0, 1} {
		simulateWith(t, layout{controller: inMemory, "a": inMemory, "b": inMemory, "c": inMemory}, settings{virtualNodes: virtualNodes}, func(t *testing.T, w *world) {
			require.NoError(t, w.admin.Balance(t.Context()))
			w.fill("user:", 600)
			require.NoError(t, w.remote().BalanceByKeys(w.within(time.Minute)))
			w.requireSettled()
			for _, host := range three {
				assert.InDelta(t, 200, len(w.keysOn(host)), 10, host)
			}
		})
	}
}

// joinHoldings keeps asking for what the controller does by itself only when a server
// has many holdings. A short storm would seldom get that far.
func (n *nemesis) joinHoldings(random *rand.Rand) {
	remote := n.world.remote()
	n.repeat(random, 500*time.Millisecond, func(*rand.Rand) {
		ctx := n.world.within(2 * time.Second)
		if status, err := n.world.admin.Status(ctx); err == nil {
			// This is refused if the config has changed, or there is nothing to join.
			_, _ = remote.Pool.Call(ctx, remote.Controller, &protocol.Consolidate{AsOf: status.Version, Servers: names(n.servers)})
		}
	})
}
