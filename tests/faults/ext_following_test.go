package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/sim/simnet"
)

// The workload of following.

// A mirror is a follower's copy of a range. The keys that end in "-rising" must
// hold numbers, each higher than any before it.
type mirror struct {
	world *world
	keys  client.Range

	mu      sync.Mutex
	values  map[string]string
	highest map[string]int
	syncs   int
}

// mirror returns once the follower has synced. The follower calls digest after each change.
func (w *world) mirror(c *client.ShardKvClient, keys client.Range, digest func(context.Context)) *mirror {
	m := &mirror{world: w, keys: keys, values: map[string]string{}, highest: map[string]int{}}
	var running sync.WaitGroup
	w.t.Cleanup(running.Wait)
	running.Go(func() {
		for change, err := range c.Follow(w.t.Context(), keys) {
			if err != nil {
				assert.ErrorIs(w.t, err, context.Canceled)
				return
			}
			if m.apply(change); digest != nil && !change.Synced {
				digest(w.t.Context())
			}
		}
	})
	w.await("the follower to sync", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.syncs > 0
	})
	return m
}

func (m *mirror) apply(change client.Change) {
	w := m.world
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case change.Synced:
		m.syncs++
		w.expect(m.syncs == 1, "a follower was told again that it had synced")
	case change.Deleted:
		_, had := m.values[change.Key]
		w.expect(had, "%q was deleted, but the follower did not have it", change.Key)
		delete(m.values, change.Key)
	default:
		m.values[change.Key] = change.Value
		if strings.HasSuffix(change.Key, "-rising") {
			number, _ := strconv.Atoi(change.Value)
			w.expect(number > m.highest[change.Key], "a follower was told that %q is %d, after %d", change.Key, number, m.highest[change.Key])
			m.highest[change.Key] = number
			w.journal.Note("follower", "followed", change.Key+" is "+change.Value)
		}
	}
}

func (m *mirror) copy() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.values)
}

// requireLatest gives the follower so long to have what a scan finds.
func (m *mirror) requireLatest(limit time.Duration) {
	w := m.world
	w.t.Helper()
	want := map[string]string{}
	for entry, err := range w.admin.Scan(w.t.Context(), m.keys) {
		require.NoError(w.t, err)
		want[entry.Key] = entry.Value
	}
	for deadline := time.Now().Add(limit); !maps.Equal(want, m.copy()) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	require.Equal(w.t, want, m.copy())
}

// following has a quick follower of a prefix, and a slow one of a range. The
// nemesis cuts both, and the plain callers write in both.
type following struct {
	writer  *client.ShardKvClient
	mirrors []*mirror
}

func (f *following) prepare(w *world) {
	f.writer = w.dial("x")
	f.mirrors = []*mirror{
		w.mirror(w.dial("y"), client.Range{Prefix: "user:"}, nil),
		w.mirror(w.dial("z"), client.Range{From: "p", To: "user:7"}, func(context.Context) { time.Sleep(100 * time.Millisecond) }),
	}
}

func (f *following) start(n *nemesis, newRandom func() *rand.Rand) {
	w := n.world
	n.repeat(newRandom(), 300*time.Millisecond, func(random *rand.Rand) {
		_, err := f.writer.Increment(w.callContext(random), pick(random, []string{"user:3-rising", "user:6-rising"}), 1)
		w.mayFail(err)
	})
	// These keys come and go. They take their numbers from a counter, which only rises.
	n.repeat(newRandom(), 400*time.Millisecond, func(random *rand.Rand) {
		const counter = "user:4-rising"
		key, effect := pick(random, []string{"q-rising", "user:0-rising", "user:9-rising"}), random.IntN(4)
		w.mayFail(w.transact(w.callContext(random), f.writer, func(tx *client.Tx) error {
			last, err := balances(tx, counter)
			if err != nil {
				return err
			}
			next := strconv.Itoa(last[0] + 1)
			tx.Put(counter, next)
			switch effect {
			case 0:
				tx.Delete(key)
			case 1:
				tx.PutFor(key, next, 300*time.Millisecond)
			default:
				tx.Put(key, next)
			}
			return nil
		}))
	})
}

func (f *following) check(*world) {
	for _, m := range f.mirrors {
		m.requireLatest(10 * time.Second)
	}
}

// stalledMirror is a follower of the keys that begin with "k", and has stopped reading until resume.
func (w *world) stalledMirror() (m *mirror, resume func()) {
	gate := make(chan struct{})
	var stalls atomic.Bool
	m = w.mirror(w.dial("follower"), client.Range{Prefix: "k"}, func(ctx context.Context) {
		if stalls.Load() {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
	})
	stalls.Store(true)
	for _, key := range []string{"k-in-the-loop", "k-in-the-client"} {
		w.put(key, "")
		time.Sleep(100 * time.Millisecond)
	}
	return m, func() { close(gate) }
}

func (w *world) deleteKey(key string) {
	w.t.Helper()
	_, err := w.admin.Delete(w.t.Context(), key)
	require.NoError(w.t, err)
}

func TestFollowerHearsOfEachKindOfChangeAtOnce(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, c *client.ShardKvClient) {
		m := w.mirror(c, client.Range{}, nil)
		for _, change := range []func(){
			func() { w.put("fig", "new") },
			func() { require.NoError(t, w.admin.Append(t.Context(), "fig", "er")) },
			func() { w.deleteKey("fig") },
			func() { require.NoError(t, w.admin.Transact(t.Context(), addPlus(fruit...))) },
			func() { w.putFor("kiwi", time.Second) },
			func() { time.Sleep(1100 * time.Millisecond) },
			func() { time.Sleep(time.Minute); w.put("fig", "after a long silence") },
		} {
			before := m.copy()
			change()
			m.requireLatest(10 * time.Millisecond)
			assert.NotEqual(t, before, m.copy())
		}
	})
}

func TestFollowerGoesOnThroughMovesAndElections(t *testing.T) {
	simulateFruit(t, electing, func(t *testing.T, w *world, c *client.ShardKvClient) {
		m := w.mirror(c, client.Range{Prefix: "k"}, nil)
		for i, act := range []func(){
			func() { w.assign("a", "[K, K]") },
			func() { w.elect("a") },
			func() { w.assign("b", "[kin, kit]") },
			func() { w.net.Isolate(w.leader("b")) },
			func() { w.assign("c", "[K, K]") },
			func() { w.restart("c") },
		} {
			w.put("kind", "is deleted")
			act()
			w.put("kind-rising", strconv.Itoa(i+1))
			w.deleteKey("kind")
			m.requireLatest(5 * time.Second)
		}
	})
}

func TestFollowerCatchesUpWithWhatItMissed(t *testing.T) {
	for what, miss := range map[string]func(w *world, change func()){
		"overflow": func(w *world, change func()) {
			change()
			long := make([]string, 2500)
			for i := range long {
				long[i] = fmt.Sprintf("m%4000d", i)
			}
			require.NoError(w.t, w.admin.MultiPut(w.t.Context(), long, make([]string, len(long))))
		},
		"away": func(w *world, change func()) {
			w.assign("a", "[K, K]")
			change()
			w.assign("b", "[K, K]")
		},
		"idle": func(w *world, change func()) {
			time.Sleep(2 * time.Minute)
			change()
		},
	} {
		t.Run(what, func(t *testing.T) {
			simulateFruit(t, memory, func(_ *testing.T, w *world, _ *client.ShardKvClient) {
				m, resume := w.stalledMirror()
				miss(w, func() {
					w.deleteKey("kiwi")
					w.put("key", "new")
				})
				resume()
				m.requireLatest(time.Second)
			})
		})
	}
}

func TestFollowerThatNeverReadsCostsNothing(t *testing.T) {
	simulateFruit(t, memory, func(t *testing.T, w *world, _ *client.ShardKvClient) {
		w.stalledMirror()
		w.net.SetTap(func(p simnet.Packet) { assert.NotEqual(t, "follower", p.To, "it is sent %T", p.Reply) })
		defer w.net.SetTap(nil) // The end of the test lets the follower read again.
		for i := range 1000 {
			require.NoError(t, w.admin.Put(w.within(time.Microsecond), fmt.Sprint("key", i%10), "new"))
			time.Sleep(time.Millisecond)
		}
	})
}
