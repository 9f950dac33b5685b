package datadir

import (
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/durable/storage"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

// If this fails, the change would strand users whose groups have changed their members.
func TestStoredMembersAreStillRead(t *testing.T) {
	root := unpack(t, "testdata/members2.zip")
	synctest.Test(t, func(t *testing.T) { checkMembers(t, root) })
}

func TestANewMembersFixture(t *testing.T) { tryNewFixture(t, changeMembers, checkMembers) }

// A site starts programs on simulated hosts, each with the folder of its name in root.
type site struct {
	t       *testing.T
	root    string
	network *simnet.Network
}

func newSite(t *testing.T, root string) site {
	s := site{t, root, simnet.New()}
	t.Cleanup(func() { s.network.Close() })
	return s
}

func (s site) startController(host string, addTo ...string) {
	log := storage.Log(storage.Options{Dir: filepath.Join(s.root, host), AddVia: addTo}, func(error) {})
	c, err := shardcontroller.Start(shardcontroller.Options{Listen: host + ":1", Network: s.network.Host(host), Log: log})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { c.Close() })
}

// startServer gives the server only the controller's first address.
func (s site) startServer() {
	log := storage.Log(storage.Options{Dir: filepath.Join(s.root, "a")}, func(error) {})
	started, err := server.Start(cluster.Context(s.t), server.Options{Listen: "a:1", Controller: "first:1", Network: s.network.Host("a"), Log: log})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { started.Close() })
}

func (s site) dial(controller string) *client.ShardKvClient {
	return cluster.Dial(s.t, controller, client.WithNetwork(s.network.Host("client")))
}

// changeMembers leaves a controller whose founder has gone and which has a learner, and
// a server that has stored the controller's new address.
func changeMembers(t *testing.T, root string) {
	s := newSite(t, root)
	s.startController("first")
	s.startServer()
	c := s.dial("first:1")
	require.NoError(t, c.Balance(t.Context()))
	require.NoError(t, c.Put(t.Context(), "apple", "red"))
	s.startController("second", "first:1")
	cluster.Await(t, "the second member", func() bool {
		status, _ := c.Status(t.Context())
		return slices.ContainsFunc(status.Controller.Members, func(m client.MemberStatus) bool { return m.Address == "second:1" })
	})
	require.NoError(t, c.RemoveMember(t.Context(), "controller", "first:1"))

	pool := rpc.NewPool(s.network.Host("learner"))
	defer pool.Close()
	require.NoError(t, rpc.Retry(cluster.Context(t), rpc.Permanent, func() error {
		_, err := pool.CallAddress(t.Context(), "second:1", &protocol.AddMember{New: protocol.Member{ID: 7, Address: "learner:1"}})
		return err
	}))
	time.Sleep(time.Second) // In this simulated time, the snapshots are written.
}

func checkMembers(t *testing.T, root string) {
	s := newSite(t, root)
	s.startController("second", "first:1")
	s.startServer()
	c := s.dial("second:1")
	cluster.RequireItems(t, c, map[string]string{"apple": "red"})
	require.NoError(t, c.RemoveMember(t.Context(), "controller", "learner:1"))
}
