package client_test

import (
	"context"
	"fmt"
	"maps"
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
