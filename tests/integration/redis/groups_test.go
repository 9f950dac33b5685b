package redis

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A replicated is two groups of three behind the Redis protocol. The members are
// processes, so that one can be killed. The router is in the test's process,
// where the race detector sees it.
type replicated struct {
	t       *testing.T
	kv      *client.ShardKvClient
	groups  [2]string
	members map[string]*process.Process // by address
	address string
	swaps   int
}

func deployGroups(t *testing.T) *replicated {
	t.Helper()
	r := &replicated{t: t, groups: [2]string{"shard-a", "shard-b"}, members: map[string]*process.Process{}}
	controller := process.StartNode(t, "shardcontroller", process.FreeAddress(t), "--data-dir", t.TempDir()).Addr
	for _, group := range r.groups {
		addresses := []string{process.FreeAddress(t), process.FreeAddress(t), process.FreeAddress(t)}
		for _, address := range addresses {
			r.members[address] = process.Start(t, "server", address, controller, "--data-dir", t.TempDir(), "--group", group, "--members", strings.Join(addresses, ","))
		}
	}
	for _, m := range r.members {
		m.AwaitReady()
	}
	r.kv = cluster.Dial(t, controller)
	r.beginSwap()
	r.wait()
	_, r.address = serve(t, cluster.Dial(t, controller))
	return r
}

// beginSwap gives each group the other's half of the keyspace, so that every key moves.
func (r *replicated) beginSwap() {
	r.t.Helper()
	r.swaps++
	for i, half := range []string{"[0, M]", "[N, Z]"} {
		require.NoError(r.t, r.kv.Move(cluster.Context(r.t), r.groups[(i+r.swaps)%2], cluster.Shards(r.t, half)...))
	}
}

func (r *replicated) wait() {
	r.t.Helper()
	require.NoError(r.t, r.kv.Wait(cluster.Context(r.t)))
}

// leader waits until a living member leads the group.
func (r *replicated) leader(group string) (leader *process.Process) {
	r.t.Helper()
	cluster.Await(r.t, "a leader of "+group, func() bool {
		status, err := r.kv.Status(cluster.Context(r.t))
		require.NoError(r.t, err)
		i := slices.IndexFunc(status.Servers, func(s client.ServerStatus) bool { return s.Name == group })
		require.NotEqual(r.t, -1, i, "status does not list %s", group)
		leader = r.members[status.Servers[i].Leader]
		return leader != nil && !leader.Exited()
	})
	return leader
}
