package client_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	stdnet "net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/net"
	"shardkv/server"
	"shardkv/tests/harness/cluster"
)

func standalone(t *testing.T) *client.SimpleClient {
	s, err := server.Start(t.Context(), server.Options{Listen: "0"})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return cluster.DialServer(t, s.Addr())
}

func TestConditions(t *testing.T) {
	kv := standalone(t)
	const other = client.Tag(1)
	for name, c := range map[string]struct {
		of                   func(current client.Tag) client.Condition
		ifPresent, ifMissing bool
	}{
		"none":      {func(client.Tag) client.Condition { return client.Condition{} }, true, true},
		"exists":    {func(client.Tag) client.Condition { return client.Condition{Exists: true} }, true, false},
		"absent":    {func(client.Tag) client.Condition { return client.Condition{Absent: true} }, false, true},
		"both":      {func(client.Tag) client.Condition { return client.Condition{Exists: true, Absent: true} }, false, false},
		"match":     {func(tag client.Tag) client.Condition { return client.Condition{Match: []client.Tag{other, tag}} }, true, false},
		"mismatch":  {func(client.Tag) client.Condition { return client.Condition{Match: []client.Tag{other, 0}} }, false, false},
		"not this":  {func(tag client.Tag) client.Condition { return client.Condition{NoneMatch: []client.Tag{tag}} }, false, true},
		"not other": {func(client.Tag) client.Condition { return client.Condition{NoneMatch: []client.Tag{other, 0}} }, true, true},
	} {
		tag, replaced, err := kv.PutIf(t.Context(), name, "old", client.Condition{})
		require.NoError(t, err)
		require.False(t, replaced)
		for key, holds := range map[string]bool{name: c.ifPresent, name + " missing": c.ifMissing} {
			before, err := kv.GetItems(t.Context(), []string{key})
			require.NoError(t, err)
			old, err := kv.Swap(t.Context(), key, "new", c.of(tag))
			assert.Equal(t, before[0], old, key)
			now, _ := kv.Get(t.Context(), key)
			assert.Equal(t, holds, now == "new", key)
			if !holds {
				assert.ErrorIs(t, err, client.ErrConditionFailed, key)
				assert.ErrorIs(t, kv.DeleteIf(t.Context(), key, c.of(tag)), client.ErrConditionFailed, key)
			}
		}
	}
}

func TestTagsNeverComeBack(t *testing.T) {
	kv := standalone(t)
	seen := map[client.Tag]bool{}
	for range 100 {
		tag, _, err := kv.PutIf(t.Context(), "key", "same", client.Condition{Absent: true})
		require.NoError(t, err)
		items, err := kv.StatItems(t.Context(), []string{"key", "missing"})
		require.NoError(t, err)
		require.Equal(t, []client.Item{{Found: true, Size: 4, Tag: tag}, {}}, items)
		require.NoError(t, kv.DeleteIf(t.Context(), "key", client.Condition{Match: []client.Tag{tag}}))
		seen[tag] = true
	}
	assert.Len(t, seen, 100)
}

func TestIncrement(t *testing.T) {
	kv := standalone(t)
	for _, c := range []struct {
		value string
		delta int64
		want  string
		err   error
	}{
		{"5", -7, "-2", nil},
		{"5", 0, "5", nil},
		{"-1", math.MinInt64 + 1, "-9223372036854775808", nil},
		{"-1", math.MinInt64, "-1", client.ErrOverflow},
		{"1", math.MaxInt64, "1", client.ErrOverflow},
		{"", 1, "", client.ErrNotInteger},
		{"01", 1, "01", client.ErrNotInteger},
		{"+1", 1, "+1", client.ErrNotInteger},
	} {
		require.NoError(t, kv.Put(t.Context(), "n", c.value))
		_, err := kv.Increment(t.Context(), "n", c.delta)
		assert.ErrorIs(t, err, c.err, c)
		value, _ := kv.Get(t.Context(), "n")
		assert.Equal(t, c.want, value, c)
	}
}

type portNoter struct {
	net.TCP
	address string
}

func (n *portNoter) Listen(address string) (stdnet.Listener, error) {
	listener, err := n.TCP.Listen(address)
	if err == nil {
		n.address = listener.Addr().String()
	}
	return listener, err
}

func TestRingFile(t *testing.T) {
	writeRing := func(virtualNodes int, a, b string) string {
		path := filepath.Join(t.TempDir(), "ring.json")
		text := fmt.Sprintf(`{"virtual_nodes": %d, "shards": [{"name": "a", "members": [%q]}, {"name": "b", "members": [%q]}]}`, virtualNodes, a, b)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	dial := func(path string) *client.ShardKvClient {
		kv, err := client.DialRing(t.Context(), path)
		require.NoError(t, err)
		t.Cleanup(func() { kv.Close() })
		return kv
	}
	// Addresses are no part of a ring's placement, so the servers' file can
	// have names that nobody dials, and they can take free ports.
	var addresses []string
	for _, advertised := range []string{"a:1", "b:1"} {
		listener := &portNoter{}
		s, err := server.Start(t.Context(), server.Options{Listen: "0", Advertise: advertised, Ring: writeRing(16, "a:1", "b:1"), Network: listener})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		addresses = append(addresses, listener.address)
	}
	kv, a := dial(writeRing(16, addresses[0], addresses[1])), cluster.DialServer(t, addresses[0])
	config, err := kv.Query(t.Context())
	require.NoError(t, err)

	onA := uint64(0)
	for i := range 100 {
		key := fmt.Sprint("key", i)
		require.NoError(t, kv.Put(t.Context(), key, "value"))
		_, err := a.Get(t.Context(), key)
		if owner, _ := config.GetServer(key); owner == "a" {
			require.NoError(t, err)
			onA++
		} else {
			require.ErrorIs(t, err, client.ErrWrongServer)
			require.ErrorContains(t, err, "belongs to b")
		}
	}
	total, err := kv.Count(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 100, total)
	status, err := kv.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []uint64{onA, 100 - onA}, []uint64{status.Servers[0].Keys, status.Servers[1].Keys})
	assert.ErrorContains(t, kv.Leave(t.Context(), "a"), "ring file fixes the membership")

	alone, err := server.Start(t.Context(), server.Options{Listen: "0"})
	require.NoError(t, err)
	defer alone.Close()
	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err = dial(writeRing(16, alone.Addr(), addresses[1])).Put(impatient, "a#0", "on a's first point")
	assert.Error(t, err)
	assert.Empty(t, maps.Collect(alone.All()), "a server without the ring file takes none of its keys")

	other := dial(writeRing(17, addresses[0], addresses[1]))
	assert.ErrorContains(t, other.Put(t.Context(), "key", "misplaced"), "the rings differ")
}
