package faults

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
)

// What a test does in a world, and what it checks.

var (
	two   = []string{"a", "b"}
	three = []string{"a", "b", "c"}
)

func (w *world) dial(host string) *client.ShardKvClient {
	c, err := client.Dial(w.t.Context(), w.controllerAddress(), client.WithNetwork(w.net.Host(host)))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { c.Close() })
	return c
}

func (w *world) dialServer(host string) *client.SimpleClient {
	c, err := client.DialServer(w.t.Context(), name(host), client.WithNetwork(w.net.Host("probe")))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { c.Close() })
	return c
}

func (w *world) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), limit)
	w.t.Cleanup(cancel)
	return ctx
}

func (w *world) move(host, shards string) {
	w.t.Helper()
	parsed, err := common.ParseShards(shards)
	require.NoError(w.t, err)
	require.NoError(w.t, w.admin.Move(w.t.Context(), name(host), parsed...))
}

// assign moves shards and waits until they have arrived.
func (w *world) assign(host, shards string) {
	w.t.Helper()
	w.move(host, shards)
	w.wait()
}

func (w *world) wait() {
	w.t.Helper()
	require.NoError(w.t, w.admin.Wait(w.within(time.Minute)))
}

func (w *world) status() client.Status {
	w.t.Helper()
	status, err := w.admin.Status(w.within(time.Minute))
	require.NoError(w.t, err)
	return status
}

func (w *world) put(key, value string) {
	w.t.Helper()
	require.NoError(w.t, w.admin.Put(w.t.Context(), key, value))
}

func (w *world) requireValue(key, want string) {
	w.t.Helper()
	got, err := w.admin.Get(w.t.Context(), key)
	require.NoError(w.t, err)
	require.Equal(w.t, want, got)
}

// fill writes n keys of 1 KiB, so that a few hundred need several chunks.
func (w *world) fill(prefix string, n int) map[string]string {
	w.t.Helper()
	items := map[string]string{}
	var keys, values []string
	for i := range n {
		key, value := fmt.Sprintf("%s%04d", prefix, i), fmt.Sprintf("%1024d", i)
		keys, values, items[key] = append(keys, key), append(values, value), value
	}
	require.NoError(w.t, w.admin.MultiPut(w.t.Context(), keys, values))
	return items
}

func (w *world) keysOn(host string) map[string]string {
	return maps.Collect(w.machine(host).server.All())
}

// await lets time pass until condition holds.
func (w *world) await(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(w.t, time.Now().Before(deadline), "waited a minute for %s", what)
	}
}

func (w *world) awaitEvent(host, event string) {
	w.t.Helper()
	w.await(host+" to log "+event, func() bool { return w.journal.Count(host, event) > 0 })
}

// requireSettled checks that no move is open, that each key is on its owner
// alone, and that no server stores anything else.
func (w *world) requireSettled() {
	w.t.Helper()
	w.wait()
	time.Sleep(time.Second) // The counts are as of each server's last poll.
	status := w.status()
	require.Empty(w.t, status.Moves)
	config, err := w.admin.Query(w.t.Context())
	require.NoError(w.t, err)
	stored, copies := map[string]int{}, map[string]map[string]string{}
	for _, line := range status.Servers {
		stored[line.Name] = int(line.Keys)
	}
	for _, host := range w.hosts() {
		m := w.machine(host)
		if m.server == nil {
			continue
		}
		keys := w.keysOn(host)
		for key := range keys {
			owner, _ := config.GetServer(key)
			require.Equal(w.t, owner, name(m.owner), "the holder of %q", key)
		}
		served := len(keys) // A failure of require.Len would print every value.
		require.Equal(w.t, served, stored[name(m.owner)], "%s stores keys that it does not hold", host)
		if first, seen := copies[m.owner]; seen {
			require.Equal(w.t, first, keys, "the members of %s differ", m.owner)
		}
		copies[m.owner] = keys
	}
}
