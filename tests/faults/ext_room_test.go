package faults

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

// Servers that run out of memory or of disk.

// smallMemory has room for about 180 of fill's keys, or 90 if the server is durable.
const smallMemory = 300_000

var kibibyte = strings.Repeat("x", 1024)

func limited(hosts ...string) settings {
	s := settings{maxMemory: map[string]int64{}}
	for _, host := range hosts {
		s.maxMemory[host] = smallMemory
	}
	return s
}

// withFreeDisk makes a log say that its disk has so much free space.
func withFreeDisk(open replica.Opener, free *atomic.Int64) replica.Opener {
	if open == nil || free == nil {
		return open
	}
	return func(member replica.Member) (replica.Log, error) {
		member.OnDisk(replica.Disk{Space: func() (int64, int64) { return free.Load(), 0 }})
		return open(member)
	}
}

// fillUp writes keys until not even an empty one fits, and returns how many are large.
func (w *world) fillUp(prefix string) (large int) {
	w.t.Helper()
	for ; ; large++ {
		require.Less(w.t, large, 1000, "nothing was refused")
		if err := w.admin.Put(w.t.Context(), fmt.Sprint(prefix, large), kibibyte); err != nil {
			require.ErrorIs(w.t, err, client.ErrFull)
			break
		}
	}
	for i := 0; w.admin.Put(w.t.Context(), fmt.Sprint(prefix, "-", i), "") == nil; i++ {
		require.Less(w.t, i, 1000, "nothing was refused")
	}
	return large
}

func (w *world) pendingText() string { return strings.Join(w.status().Pending, "\n") }

func TestAFullServerRefusesOnlyGrowth(t *testing.T) {
	for _, shapes := range []layout{memory, {controller: onDisk, "a": trio}} {
		simulateWith(t, shapes, limited("a", "a1", "a2", "a3"), func(t *testing.T, w *world) {
			ctx, c := t.Context(), w.admin
			w.assign("a", "[0, Z]")
			w.put("counter", "10")
			w.fillUp("key")

			require.ErrorIs(t, c.Append(ctx, "key0", kibibyte), client.ErrFull)
			require.ErrorIs(t, c.Put(ctx, "key0", kibibyte+kibibyte), client.ErrFull)
			require.ErrorIs(t, c.MultiPut(ctx, []string{"key0", "new"}, []string{kibibyte, kibibyte}), client.ErrFull)
			_, err := c.Edit(ctx, protocol.Edit{Name: "setbit", Key: "key0", Args: []string{"100000", "1"}})
			require.ErrorIs(t, err, client.ErrFull)
			w.requireValue("key0", kibibyte)

			w.put("key0", strings.ToUpper(kibibyte))
			_, err = c.Increment(ctx, "counter", 1)
			require.NoError(t, err)
			_, err = c.Edit(ctx, protocol.Edit{Name: "setbit", Key: "key0", Args: []string{"1", "1"}})
			require.NoError(t, err)
			require.NoError(t, c.Expire(ctx, "key1", time.Second))
			w.await("the warning", func() bool { return len(w.status().Warnings) == 1 })
			assert.Equal(t, "memory", w.status().Servers[0].Limit)

			_, err = c.Delete(ctx, "key2")
			require.NoError(t, err)
			w.put("new", "")
			time.Sleep(2 * time.Second)
			_, err = c.Get(ctx, "key1")
			require.ErrorIs(t, err, client.ErrNotFound)
			w.requireSettled()
		})
	}
}

func TestConcurrentWritesDoNotOvershoot(t *testing.T) {
	simulateWith(t, disks, limited("a"), func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		var writers sync.WaitGroup
		for i := range 100 {
			writers.Go(func() {
				if err := w.admin.Put(t.Context(), fmt.Sprint("key", i), strings.Repeat("x", 10_000)); err != nil {
					assert.ErrorIs(t, err, client.ErrFull)
				}
			})
		}
		writers.Wait()
		assert.Len(t, w.keysOn("a"), 9)
	})
}

func TestTheRetryOfTheWriteThatFilledAServerGetsItsAnswer(t *testing.T) {
	simulateWith(t, memory, limited("a"), func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.put("first", "")
		w.trap(replyTo[*protocol.Write], late).release()
		half := strings.Repeat("x", smallMemory/2)
		require.NoError(t, w.admin.Append(t.Context(), "key", half))
		w.requireValue("key", half)
	})
}

func TestAFullServerRefusesATransactionOnlyBeforeItsCommit(t *testing.T) {
	simulateWith(t, memory, limited("b"), func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		putBoth := func(value string) error {
			return w.admin.Transact(t.Context(), func(tx *client.Tx) error {
				tx.Put("apple", value)
				tx.Put("pear", value)
				return nil
			})
		}
		require.ErrorIs(t, putBoth(strings.Repeat("x", smallMemory)), client.ErrFull)
		w.awaitOnlyValues(10 * time.Second)
		assert.Empty(t, w.keysOn("a"))

		half := strings.Repeat("x", smallMemory/2)
		finish := w.trap(request[*protocol.FinishTxn], held)
		require.NoError(t, putBoth(half))
		finish.await()
		assert.Less(t, w.fillUp("plum"), 50, "the transaction keeps its room")
		finish.release()
		w.requireValue("pear", half)
		require.NoError(t, putBoth(strings.ToUpper(half)))
		require.NoError(t, putBoth(""))
		w.awaitOnlyValues(10 * time.Second)
		w.put("quince", half[:len(half)-1000])
	})
}

func TestACacheEvictsToStayUnderItsMemory(t *testing.T) {
	options := limited("a", "b")
	options.capacity = 1000
	simulateWith(t, memory, options, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		for i := range 300 {
			w.put(fmt.Sprint("key", i), kibibyte)
			w.put(fmt.Sprint("pear", i), kibibyte)
			w.requireValue("key0", kibibyte)
		}
		require.ErrorIs(t, w.admin.Put(t.Context(), "huge", strings.Repeat("x", smallMemory)), client.ErrFull)
		assert.InDelta(t, 160, len(w.keysOn("a")), 5)

		w.assign("b", "[A, M]")
		w.requireValue("key0", kibibyte)
		assert.InDelta(t, 160, len(w.keysOn("b")), 5)
	})
}

func TestTheDashboardsSurveyWarnsOfAFullServer(t *testing.T) {
	simulateWith(t, memory, limited("a"), func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fillUp("key")
		time.Sleep(time.Second)
		assert.Contains(t, strings.Join(w.survey().Status.Warnings, "\n"), "a:1 is full or nearly so")
	})
}

func TestAMoveWaitsForRoom(t *testing.T) {
	simulateWith(t, memory, limited("b"), func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.fill("apple", 100)
		w.fill("kiwi", 300)
		w.fill("pear", 100)
		time.Sleep(time.Second)
		begun := w.journal.Count("a", "move-begun")
		w.move("b", "[A, A]")
		require.ErrorContains(t, w.admin.Wait(w.within(time.Minute)), "b:1 has no room for 108.7 KiB")
		assert.Equal(t, begun, w.journal.Count("a", "move-begun"))
		assert.Equal(t, 1, w.journal.Count("a", "move-waits"))

		_, err := w.admin.MultiDelete(t.Context(), w.keyNames("b"))
		require.NoError(t, err)
		w.requireSettled()
		assert.Len(t, w.keysOn("b"), 100)
	})
}

func TestTwoMovesAreNotPromisedTheSameRoom(t *testing.T) {
	simulateWith(t, memory, limited("c"), func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.fill("apple", 100)
		w.fill("pear", 100)
		time.Sleep(time.Second)
		w.move("c", "[A, Z]")
		time.Sleep(time.Minute)
		assert.Len(t, w.keysOn("c"), 100)
		assert.Equal(t, 1, w.journal.Count("a", "move-begun")+w.journal.Count("b", "move-begun"))
	})
}

func TestAReceiverThatFillsDuringAMoveRefusesTheRest(t *testing.T) {
	simulateWith(t, memory, limited("b"), func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		apples := w.fill("apple", 100)
		first := w.trap(chunkNumber(1), held)
		w.move("b", "[A, A]")
		first.await()
		w.fill("pear", 150)
		first.release()
		time.Sleep(time.Minute)
		assert.Contains(t, w.pendingText(), "has no room")
		assert.Equal(t, 1, w.journal.Count("a", "move-begun"))
		assert.Equal(t, apples, w.keysOn("a"))
	})
}

func TestAStoppingServerStaysUpUntilSomeServerHasRoom(t *testing.T) {
	simulateWith(t, memory, limited("b", "c"), func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		items := w.fill("key", 300)
		stopped := make(chan error, 1)
		go func() { stopped <- w.shutDown("a") }()
		time.Sleep(2 * time.Minute)
		require.Empty(t, stopped)
		assert.Contains(t, w.pendingText(), "b:1 has no room")
		assert.Equal(t, 1, w.journal.Count("a", "move-waits"))
		w.requireValue("key0000", items["key0000"])

		w.start("d")
		require.NoError(t, <-stopped)
		w.requireSettled()
		assert.Equal(t, items, w.keysOn("d"))
	})
}

func TestAStoppingServerWarnsAgainAfterAMoveThatWaited(t *testing.T) {
	simulateWith(t, memory, limited("b", "c"), func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 300)
		time.Sleep(time.Second)
		w.move("b", "[K, K]")
		time.Sleep(time.Minute)
		w.assign("a", "[A, Z]")
		require.Equal(t, 1, w.journal.Count("a", "move-waits"))

		stopped := make(chan error, 1)
		go func() { stopped <- w.shutDown("a") }()
		time.Sleep(time.Minute)
		assert.Equal(t, 2, w.journal.Count("a", "move-waits"))
		w.start("d")
		require.NoError(t, <-stopped)
	})
}

func TestALowerLimitDeletesNothing(t *testing.T) {
	simulateLayout(t, disks, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		items := w.fill("key", 300)
		w.maxMemory = limited("a").maxMemory
		w.restart("a")
		require.ErrorIs(t, w.admin.Put(t.Context(), "new", ""), client.ErrFull)
		assert.Equal(t, items, w.keysOn("a"))
		w.assign("b", "[A, Z]")
		assert.Equal(t, items, w.keysOn("b"))
	})
}

func TestWritesResumeWhenTheDiskHasRoom(t *testing.T) {
	free := &atomic.Int64{}
	free.Store(1 << 30)
	simulateWith(t, disks, settings{freeDisk: free}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 10)
		free.Store(20 << 20)
		w.await("a refusal", func() bool { return errors.Is(w.admin.Append(t.Context(), "key0000", "x"), client.ErrFull) })
		_, err := w.admin.Delete(t.Context(), "key0001")
		require.NoError(t, err)
		time.Sleep(time.Second)
		w.move("b", "[A, Z]")
		w.await("the reason", func() bool { return strings.Contains(w.pendingText(), "more disk space") })

		free.Store(1 << 30)
		w.requireSettled()
		w.put("new", kibibyte)
	})
}

func TestACacheWithALowerLimitKeepsItsSize(t *testing.T) {
	simulateWith(t, disks, settings{capacity: 1000}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 300)
		w.maxMemory = limited("a").maxMemory
		w.restart("a")
		for i := range 10 {
			w.put(fmt.Sprint("new", i), kibibyte)
		}
		assert.InDelta(t, 300, len(w.keysOn("a")), 1)
		assert.Equal(t, 1, w.journal.Count("a", "limit-ignored"))

		w.shrink = true
		w.restart("a")
		w.put("last", kibibyte)
		assert.InDelta(t, 80, len(w.keysOn("a")), 5)
	})
}
