package groups

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

// A deployment is a durable cluster, with a client in the test's process.
type deployment struct {
	t          testing.TB
	controller *group
	servers    []*group // shard-a, shard-b, ...
	client     *client.ShardKvClient
}

// deploy starts groups of the given sizes, and spreads the keyspace over them.
func deploy(t testing.TB, controller int, servers ...int) *deployment {
	t.Helper()
	d := &deployment{t: t, controller: newGroup(t, "controller", controller, nil)}
	for i, size := range servers {
		d.servers = append(d.servers, newGroup(t, fmt.Sprintf("shard-%c", 'a'+i), size, d.controller))
	}
	d.startAll()
	d.client = cluster.Dial(t, d.controller.addresses())
	require.NoError(t, d.client.Balance(t.Context()))
	d.wait()
	for _, g := range d.groups() {
		d.awaitWhole(g)
	}
	return d
}

func (d *deployment) groups() []*group {
	return append([]*group{d.controller}, d.servers...)
}

func (d *deployment) members() (all []*member) {
	for _, g := range d.groups() {
		all = append(all, g.members...)
	}
	return all
}

func (d *deployment) startAll() {
	d.t.Helper()
	for _, g := range d.groups() {
		for _, m := range g.members {
			g.start(m)
		}
	}
	for _, m := range d.members() {
		m.AwaitReady()
	}
}

// stopAll signals every process before it waits for any.
func (d *deployment) stopAll(signal os.Signal, status int) {
	d.t.Helper()
	for _, m := range d.members() {
		m.Signal(signal)
	}
	for _, m := range d.members() {
		require.Equal(d.t, status, m.Wait(), m.addr)
	}
}

func (d *deployment) wait() {
	d.t.Helper()
	require.NoError(d.t, d.client.Wait(cluster.Context(d.t)))
}

func (d *deployment) status() client.Status {
	d.t.Helper()
	status, err := d.client.Status(cluster.Context(d.t))
	require.NoError(d.t, err)
	return status
}

func (d *deployment) statusOf(g *group) client.ServerStatus {
	d.t.Helper()
	status := d.status()
	all := append(status.Servers, status.Controller)
	i := slices.IndexFunc(all, func(s client.ServerStatus) bool { return s.Name == g.name })
	require.NotEqual(d.t, -1, i, "status does not list %s", g.name)
	return all[i]
}

// leader waits until g is led by a member other than the given ones.
func (d *deployment) leader(g *group, deposed ...*member) (leader *member) {
	d.t.Helper()
	cluster.Await(d.t, "a leader of "+g.name, func() bool {
		leader = g.at(d.statusOf(g).Leader)
		return leader != nil && !leader.Exited() && !slices.Contains(deposed, leader)
	})
	return leader
}

// awaitWhole waits until status lists just g's members, and each is up.
func (d *deployment) awaitWhole(g *group) {
	d.t.Helper()
	cluster.Await(d.t, "every member of "+g.name, func() bool {
		members := d.statusOf(g).Members
		missing := func(m client.MemberStatus) bool { return !m.Up || g.at(m.Address) == nil }
		return len(members) == len(g.members) && !slices.ContainsFunc(members, missing)
	})
}

// addBallast stores enough that a move of everything takes a while.
func (d *deployment) addBallast() items {
	d.t.Helper()
	ballast := items{}
	for i := range 500 {
		ballast[fmt.Sprintf("%c-ballast-%d", 'a'+i%26, i)] = strings.Repeat(fmt.Sprintf("%04d", i), 2<<10)
	}
	keys, values := cluster.Unzip(ballast)
	require.NoError(d.t, d.client.MultiPut(cluster.Context(d.t), keys, values))
	return ballast
}

// beginMove returns while a move is open. If one ends before it is seen, the
// keys are sent back.
func (d *deployment) beginMove() {
	d.t.Helper()
	moves := 0
	cluster.Await(d.t, "a move to be under way", func() bool {
		status := d.status()
		if len(status.Pending) == 0 {
			target := d.servers[moves%len(d.servers)]
			require.NoError(d.t, d.client.Move(d.t.Context(), target.name, cluster.Shards(d.t, "[0, Z]")...))
			moves++
		}
		return len(status.Moves) > 0
	})
}

// items are keys and the values that they must have.
type items = map[string]string

// requireStored reads with a new client, which remembers nothing.
func (d *deployment) requireStored(sets ...items) {
	d.t.Helper()
	reader := cluster.Dial(d.t, d.controller.addresses())
	for _, want := range sets {
		cluster.RequireItems(d.t, reader, want)
	}
	require.Empty(d.t, d.status().Losses)
}
