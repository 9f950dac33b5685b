package faults

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
)

func (w *world) keyNames(host string) []string { return slices.Sorted(maps.Keys(w.keysOn(host))) }

func TestCacheAgreesWithAPlainLRU(t *testing.T) {
	const capacity = 8
	for _, virtualNodes := range []int{0, 4} {
		simulateWith(t, layout{controller: inMemory, "a": inMemory}, settings{virtualNodes: virtualNodes, capacity: capacity}, func(t *testing.T, w *world) {
			require.NoError(t, w.admin.Balance(t.Context()))
			random, evicted := rand.New(rand.NewPCG(1, 1)), uint64(0)
			var order []string // least recent first
			for range 1000 {
				key := fmt.Sprint("key", random.IntN(16))
				present := slices.Contains(order, key)
				order = slices.DeleteFunc(order, func(other string) bool { return other == key })
				switch random.IntN(5) {
				case 0, 1:
					w.put(key, "")
					present = true
				case 2:
					_, err := w.admin.MultiDelete(t.Context(), []string{key})
					require.NoError(t, err)
					present = false
				default:
					_, err := w.admin.GetItems(t.Context(), []string{key})
					require.NoError(t, err)
				}
				if present {
					order = append(order, key)
				}
				if len(order) > capacity {
					order = order[1:]
					evicted++
				}
				require.ElementsMatch(t, order, w.keyNames("a"))
			}
			w.requireSettled()
			assert.Equal(t, evicted, w.status().Servers[0].Evictions)
		})
	}
}

func TestHotKeysStayThroughAMove(t *testing.T) {
	simulateWith(t, memory, settings{capacity: 400}, func(t *testing.T, w *world) {
		w.assign("a", "[A, M]")
		w.assign("b", "[N, Z]")
		w.fill("apple", 400)
		time.Sleep(time.Second)
		w.fill("pear", 390)
		time.Sleep(time.Second)
		hot := []string{"apple0000", "apple0001", "apple0002", "apple0003", "apple0004", "apple0200", "apple0201", "apple0202", "apple0203", "apple0399"}
		_, err := w.admin.MultiGet(t.Context(), hot)
		require.NoError(t, err)

		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[A, M]")
		commit.await()
		assert.Len(t, w.keysOn("b"), 390, "staged keys take no room")
		commit.release()
		w.requireSettled()
		require.Len(t, w.keysOn("b"), 400)
		assert.Equal(t, hot, w.keyNames("b")[:len(hot)])
	})
}

func TestKeyEvictedDuringTheCopyDoesNotComeBack(t *testing.T) {
	simulateWith(t, memory, settings{capacity: 300}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 300)
		second := w.trap(chunkNumber(2), held)
		w.move("b", "[K, K]")
		second.await()
		w.put("other", "")
		second.release()
		w.requireSettled()
		_, err := w.admin.Get(t.Context(), "key0000")
		require.ErrorIs(t, err, client.ErrNotFound)
	})
}

func TestMembersAgreeOnEvictions(t *testing.T) {
	simulateWith(t, layout{controller: onDisk, "a": trio}, settings{capacity: 20}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		for i := range 90 {
			w.put(fmt.Sprint("key", i), "")
			_, err := w.admin.GetItems(t.Context(), []string{fmt.Sprint("key", i/2)}) // Only the leader sees this.
			require.NoError(t, err)
			if i%30 == 15 {
				w.restart(w.leader("a"))
			}
		}
		w.requireSettled() // which compares the members
		assert.Len(t, w.keysOn("a1"), 20)
		assert.EqualValues(t, 70, w.status().Servers[0].Evictions)
	})
}

func TestFrozenKeysCostNoHotOnesTheirPlace(t *testing.T) {
	simulateWith(t, memory, settings{capacity: 10}, func(t *testing.T, w *world) {
		w.assign("a", "[A, Z]")
		w.fill("key", 10)
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[K, K]")
		commit.await()
		want := w.fill("other", 5)
		commit.release()
		w.requireSettled()
		assert.Equal(t, want, w.keysOn("a"))
	})
}

// The members save a commit only with the next write, so these keys are not applied at the start.
func TestAGroupsLastWriteCountsWhenACapacityIsAdded(t *testing.T) {
	fourKeys := []string{"a", "b", "c", "d"}
	for before, refused := range map[int]bool{0: true, 2: false} {
		simulateWith(t, layout{controller: onDisk, "a": trio}, settings{capacity: before}, func(t *testing.T, w *world) {
			w.assign("a", "[0, Z]")
			time.Sleep(time.Second)
			require.NoError(t, w.admin.MultiPut(t.Context(), fourKeys, fourKeys))
			time.Sleep(time.Second)
			w.kill(w.hosts("a")...)
			w.capacity = 2
			if err := atOnce(w.hosts("a"), w.tryStart); refused {
				assert.ErrorContains(t, err, "would delete 2 of the keys")
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

// Such a member has nothing in its directory that could make it refuse to start.
func TestAMemberThatCatchesUpEvictsNothingWithoutShrink(t *testing.T) {
	for story, c := range map[string]struct {
		before int
		wiped  bool
	}{
		"empty, in a group that was no cache":      {0, true},
		"far behind, in a group that was no cache": {0, false},
		"empty, in a larger cache":                 {30, true},
	} {
		t.Run(story, func(t *testing.T) {
			simulateWith(t, layout{controller: onDisk, "a": trio}, settings{capacity: c.before}, func(t *testing.T, w *world) {
				w.assign("a", "[0, Z]")
				late := w.followers("a")[0]
				w.kill(late)
				items := w.fill("key", 30)
				if c.wiped {
					w.change(late, func(m *machine) { m.drive, m.replace = newDrive(), name(late) })
				}
				w.capacity = 10
				w.start(late)
				w.capacity = c.before
				time.Sleep(3 * time.Second)

				// The third member misses a write, so only the late one can be elected.
				leader := w.leader("a")
				third := slices.DeleteFunc(w.followers("a"), func(host string) bool { return host == late })[0]
				w.kill(third)
				w.put("key0000", items["key0000"])
				w.kill(leader)
				w.start(third)
				w.awaitEvent(late, "elected")
				w.put("key0000", items["key0000"])
				w.requireSettled()
				require.Len(t, w.keysOn(late), len(items))
				assert.Equal(t, 1, w.journal.Count(late, "capacity-ignored"))
			})
		})
	}
}

func TestKeysThatAFormerCacheStoredForGoodNeedShrink(t *testing.T) {
	simulateWith(t, disks, settings{capacity: 10}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		w.fill("cached", 20)
		w.capacity = 0
		w.restart("a")
		w.fill("kept", 20)
		w.kill("a")
		w.capacity = 10
		assert.ErrorContains(t, w.tryStart("a"), "would delete 20 of the keys")
	})
}

func TestTheLargestCapacityEvictsNothingDuringAFreeze(t *testing.T) {
	simulateWith(t, disks, settings{capacity: math.MaxInt}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[Z, Z]")
		commit.await()
		w.fill("key", 5)
		assert.Len(t, w.keysOn("a"), 5)
		commit.release()
	})
}

func TestACacheThatDiedBeforeItsFirstEvictionStarts(t *testing.T) {
	simulateWith(t, disks, settings{capacity: 10}, func(t *testing.T, w *world) {
		w.assign("a", "[0, Z]")
		commit := w.trap(request[*protocol.Commit], held)
		w.move("b", "[Z, Z]")
		commit.await()
		w.fill("key", 15) // During a freeze, a cache may hold twice its capacity.
		require.Len(t, w.keysOn("a"), 15)
		w.restart("a")
		commit.release()
		w.requireSettled()
		assert.Len(t, w.keysOn("a"), 10)
	})
}
