package datadir

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/durable/wal"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

// A simulation is a controller and two servers on real directories. Their
// addresses, which the directories record, are simulated and so always free.
type simulation struct {
	t       *testing.T
	servers map[string]*server.Server
	client  *client.ShardKvClient
	pool    *rpc.Pool
}

// simulate runs the cluster in root's folders for the length of use.
func simulate(t *testing.T, root string, snapshotBytes int, use func(*simulation)) {
	network := simnet.New()
	defer network.Close()
	logs := map[string]replica.Opener{}
	for _, host := range []string{"controller", "a", "b"} {
		d, err := wal.Open(filepath.Join(root, host))
		require.NoError(t, err)
		defer d.Close()
		logs[host] = raftlog.Opener(raftlog.Options{Disk: d, SnapshotBytes: snapshotBytes})
	}
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "controller:1", Network: network.Host("controller"), Log: logs["controller"]})
	require.NoError(t, err)
	defer controller.Close()

	s := &simulation{t: t, servers: map[string]*server.Server{}, pool: rpc.NewPool(network.Host("client"))}
	defer s.pool.Close()
	for _, host := range []string{"a", "b"} {
		started, err := server.Start(cluster.Context(t), server.Options{Listen: host + ":1", Controller: "controller:1", Network: network.Host(host), Log: logs[host]})
		require.NoError(t, err)
		defer started.Close()
		s.servers[started.Name()] = started
	}
	s.client = cluster.Dial(t, "controller:1", client.WithNetwork(network.Host("client")))
	defer s.client.Close()
	use(s)
}

func (s *simulation) move(server, shards string) {
	s.t.Helper()
	require.NoError(s.t, s.client.Move(s.t.Context(), server, cluster.Shards(s.t, shards)...))
	require.NoError(s.t, s.client.Wait(cluster.Context(s.t)))
}

// command sends the controller what a balancer would.
func (s *simulation) command(request protocol.Message) protocol.Message {
	s.t.Helper()
	return s.call("controller:1", request)
}

func (s *simulation) call(address string, request protocol.Message) protocol.Message {
	s.t.Helper()
	reply, err := s.pool.CallAddress(cluster.Context(s.t), address, request)
	require.NoError(s.t, err)
	return reply
}

func (s *simulation) survey() *protocol.Survey {
	s.t.Helper()
	survey, err := protocol.Expect[*protocol.Survey](s.command(&protocol.QuerySurvey{}), nil)
	require.NoError(s.t, err)
	return survey
}

func (s *simulation) rebalance(server string, span keyspace.Span) {
	s.t.Helper()
	s.command(&protocol.Rebalance{AsOf: s.survey().Status.Number, Shards: []protocol.Shard{{Span: span, Owner: server}}})
	require.NoError(s.t, s.client.Wait(cluster.Context(s.t)))
}

func (s *simulation) put(items map[string]string) {
	s.t.Helper()
	for key, value := range items {
		require.NoError(s.t, s.client.Put(s.t.Context(), key, value))
	}
}

// appendOnce appends "+" to key, always with the same request ID for one caller.
func (s *simulation) appendOnce(server string, caller uint64, key string) protocol.Replay {
	s.t.Helper()
	write := &protocol.Write{RequestID: protocol.RequestID{Caller: caller, Seq: 1}, Op: protocol.Append, Keys: []string{key}, Values: []string{"+"}}
	results, err := protocol.Expect[*protocol.Results](s.pool.CallAddress(cluster.Context(s.t), server, write))
	require.NoError(s.t, err)
	return results.Replay
}
