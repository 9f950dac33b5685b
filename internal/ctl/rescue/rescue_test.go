package rescue

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

// startCluster starts a server for each of the shards, on the host that is its key.
func startCluster(t *testing.T, network *simnet.Network, name string, shards map[string]string) *client.ShardKvClient {
	quiet := slog.New(slog.DiscardHandler)
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: name + ":1", Network: network.Host(name), Logger: quiet})
	require.NoError(t, err)
	t.Cleanup(func() { controller.Close() })
	kv := cluster.Dial(t, controller.Addr(), client.WithNetwork(network.Host("admin")))
	for host, text := range shards {
		s, err := server.Start(t.Context(), server.Options{Listen: host + ":1", Controller: controller.Addr(), Network: network.Host(host), Logger: quiet})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		require.NoError(t, kv.Move(t.Context(), s.Addr(), cluster.Shards(t, text)...))
	}
	require.NoError(t, kv.Wait(t.Context()))
	return kv
}

func TestRescueKeepsDeadlinesAndFinishesWhatWasCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, network := t.Context(), simnet.New()
		t.Cleanup(network.Close)
		old := startCluster(t, network, "old", map[string]string{"a": "[0, M]", "b": "[N, Z]"})
		for _, key := range []string{"kiwi", "pear", "plum", "quince", "rye", "sage"} {
			require.NoError(t, old.PutFor(ctx, key, "old", time.Hour))
		}
		before, err := old.GetItem(ctx, "kiwi")
		require.NoError(t, err)

		// The servers cannot reach each other, so nobody finishes these transactions.
		network.Block("a", "b")
		network.Block("b", "a")
		pool := rpc.NewPool(network.Host("admin"))
		defer pool.Close()
		call := func(address string, request protocol.Message) protocol.Message {
			reply, err := pool.CallAddress(ctx, address, request)
			require.NoError(t, err)
			return reply
		}
		lock := func(caller uint64, keys ...protocol.TxnKey) *protocol.CommitTxn {
			id := protocol.RequestID{Caller: caller, Seq: 1}
			home := call("a:1", &protocol.LockKeys{RequestID: id, Keys: keys[:1]}).(*protocol.Locked)
			others := call("b:1", &protocol.LockKeys{RequestID: id, Txn: home.Txn, Keys: keys[1:]}).(*protocol.Locked)
			for i, locked := range append(home.Keys, others.Keys...) {
				keys[i].Stamp = locked.Stamp
			}
			return &protocol.CommitTxn{RequestID: id, Txn: home.Txn, Keys: keys}
		}
		put := func(key string) protocol.TxnKey {
			return protocol.TxnKey{Key: key, Effect: protocol.Puts, Value: "new"}
		}
		committed := lock(1, put("apple"), put("pear"), put("sage"),
			protocol.TxnKey{Key: "plum", Effect: protocol.Deletes},
			protocol.TxnKey{Key: "quince", Effect: protocol.PutsKeepTime, Value: "new"},
			protocol.TxnKey{Key: "zest", Effect: protocol.Puts, Value: "new", Lifetime: uint64(time.Minute)})
		outcome := call("a:1", committed).(*protocol.TxnOutcome)
		require.True(t, outcome.Committed)
		// Sage is finished and written again. Its next lock has another stamp, and never commits.
		call("b:1", &protocol.FinishTxn{Tag: 1, Keys: committed.Keys[2:3]})
		require.NoError(t, old.Put(ctx, "sage", "later"))
		lock(3, put("banana"), put("rye"), put("sage"))

		time.Sleep(time.Second)
		status, err := old.Status(ctx)
		require.NoError(t, err)
		assert.EqualValues(t, 6, status.Servers[1].Locks)

		fresh := startCluster(t, network, "fresh", map[string]string{"c": "[0, Z]"})
		copied, err := Copy(ctx, network.Host("admin"), [][]string{{"b:1"}, {"a:1"}}, fresh)
		require.NoError(t, err)
		assert.Equal(t, 7, copied)
		page, err := fresh.ScanPage(ctx, client.PageRequest{})
		require.NoError(t, err)
		assert.Equal(t, []client.Entry{
			{Key: "apple", Value: "new"}, {Key: "kiwi", Value: "old"}, {Key: "pear", Value: "new"}, {Key: "quince", Value: "new"},
			{Key: "rye", Value: "old"}, {Key: "sage", Value: "later"}, {Key: "zest", Value: "new"},
		}, page.Entries)
		assert.Equal(t, map[string]time.Time{
			"kiwi": before.Expires, "quince": before.Expires, "rye": before.Expires, "zest": time.Unix(0, int64(outcome.At)).Add(time.Minute),
		}, page.Expires)
	})
}
