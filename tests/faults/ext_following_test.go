package faults

import (
	"context"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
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
	t := m.world.t
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case change.Synced:
		m.syncs++
		assert.Equal(t, 1, m.syncs)
	case change.Deleted:
		assert.Contains(t, m.values, change.Key, "a key was deleted that the follower did not have")
		delete(m.values, change.Key)
	default:
		m.values[change.Key] = change.Value
		if strings.HasSuffix(change.Key, "-rising") {
			number, _ := strconv.Atoi(change.Value)
			assert.Greater(t, number, m.highest[change.Key], "%q has gone back, or was told twice", change.Key)
			m.highest[change.Key] = number
			m.world.journal.Note("follower", "followed", change.Key+" is "+change.Value)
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
