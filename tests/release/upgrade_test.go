package release

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

const upgraded = "Cluster version: 2\n"

func TestAClusterIsUpgradedUnderLoad(t *testing.T) {
	d, first, last := deployForRolling(t)
	samples, load := putSamples(t, d.client), d.startLoad()

	d.requireUpgradeRefused("runs an older release")
	d.roll(current, slices.Concat(first, d.controller.members, d.servers[0].members, d.servers[1].members), load)
	d.requireUpgradeRefused(last[0].addr + " runs an older release")
	d.roll(current, last, load)
	d.upgrade()

	// The release's client and router are part of the load, and go on working.
	d.exchange()
	for _, g := range d.groups() {
		d.restart(d.leader(g), current)
		load.awaitProgress()
	}
	d.exchange()
	requireHolds(t, d.client, samples, load.finish())
	assert.Empty(t, d.status().Losses)
	assert.Equal(t, 2, d.version())

	// So do those that start after the upgrade.
	assert.Regexp(t, `shard-a +up`, released.run(t, "client", d.controller.list(), "status"))
	assert.Contains(t, health(t, d.startRouter(released)), `"status":"ok"`)
}

func TestARingIsUpgradedUnderLoad(t *testing.T) {
	d := deployRing(t, released, 3, 1)
	samples, load := putSamples(t, d.client), d.startLoad()
	d.roll(current, d.members(), load)
	d.roll(released, d.members(), load)

	// shard-a is ready, and must not be raised while shard-b is not.
	d.roll(current, d.servers[0].members, load)
	d.requireUpgradeRefused(d.servers[1].list() + " runs an older release")
	d.roll(current, d.servers[1].members, load)
	d.upgrade()

	requireHolds(t, d.client, samples, load.finish())
	d.requireReleaseRefusesDirectories()
}

func TestAStandaloneServerIsUpgraded(t *testing.T) {
	m := newGroup(t, "", "server", 1).members[0]
	m.start(t, released)
	kv := cluster.DialServer(t, m.AwaitReady())
	samples := putSamples(t, kv)
	load := startLoad(t, map[string]caller{"go-client": kv, "released-client": startPrompt(t, released, "simple_client", m.addr)})
	assert.Contains(t, current.fail(t, "simple_client", m.addr, "upgrade"), "runs an older release")

	for _, v := range []version{current, released, current} {
		m.stop(t)
		m.start(t, v)
		load.awaitProgress()
		require.Equal(t, 1, m.format(t))
	}
	assert.Equal(t, upgraded, current.run(t, "simple_client", m.addr, "upgrade"))
	again, err := kv.Upgrade(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, again)
	m.awaitFormat(t, 2)
	acknowledged := load.finish()

	m.Kill()
	m.requireReleaseRefusesDirectory(t)
	m.start(t, current)
	requireHolds(t, kv, samples, acknowledged)
}

func TestAClusterInOneProcessIsUpgraded(t *testing.T) {
	up := []string{"up", "--data-dir", filepath.Join(t.TempDir(), "cluster"), "--servers", "2", "--replicas", "3",
		"--port", strconv.Itoa(process.FreePorts(t, 9))}
	require.NotContains(t, released.pipe(t, "put apple red\n", "kvctl", up...), "exit status")
	require.Contains(t, current.pipe(t, "append apple dish\nget apple\n", "kvctl", up...), "Got value: reddish\n")
	require.Contains(t, released.pipe(t, "get apple\n", "kvctl", up...), "Got value: reddish\n")
	require.Contains(t, current.pipe(t, "upgrade\n", "kvctl", up...), upgraded)
	assert.Contains(t, released.fail(t, "kvctl", up...), "has format 2")
	assert.Contains(t, current.pipe(t, "get apple\n", "kvctl", up...), "Got value: reddish\n")
}

// A follower counts as much as a leader, since it must apply what is logged.
func TestOneMemberHoldsTheUpgradeBack(t *testing.T) {
	d := deploy(t, released, 3, 3)
	for _, m := range d.members() {
		d.restart(m, current)
	}
	for _, g := range d.groups() {
		m := d.follower(g)
		d.restart(m, released)
		d.requireUpgradeRefused(m.addr + " runs an older release")
		m.stop(t)
		d.requireUpgradeRefused(m.addr)
		d.resume(m, current)
	}

	neverStarted := fmt.Sprint("127.0.0.1:", process.FreePorts(t, 1))
	require.NoError(t, d.client.Join(t.Context(), neverStarted))
	d.requireUpgradeRefused(neverStarted)
	require.NoError(t, d.client.Leave(t.Context(), neverStarted))
	d.upgrade()
}

func TestANewMemberTakesItsClustersVersion(t *testing.T) {
	d := deploy(t, released, 3, 3)
	samples := putSamples(t, d.client)
	addMembers := func() []*member {
		added := []*member{d.addGroup(1).members[0]}
		d.resume(added[0], current)
		for _, g := range []*group{d.controller, d.servers[0]} {
			m := d.follower(g)
			d.wipe(m)
			d.resume(m, current, "--replace", m.addr)
			added = append(added, m)
		}
		d.exchange()
		return added
	}

	for _, m := range addMembers() {
		d.restart(m, released)
	}
	for _, m := range d.members() {
		d.restart(m, current)
	}
	d.upgrade()
	for _, m := range addMembers() {
		m.awaitFormat(t, 2)
	}
	requireHolds(t, d.client, samples)
}

func TestAnUpgradedClusterRefusesTheReleasesServers(t *testing.T) {
	d := deploy(t, released, 3, 3)
	samples := putSamples(t, d.client)
	for _, m := range d.members() {
		d.restart(m, current)
	}
	d.upgrade()

	assert.Contains(t, released.fail(t, "server", "0", d.controller.list()), "older release")
	assert.Contains(t, released.fail(t, "server", "0", d.controller.list(), "--data-dir", t.TempDir()), "older release")
	assert.Len(t, d.status().Servers, 1)
	for _, g := range d.groups() {
		m := d.follower(g)
		d.wipe(m)
		assert.Contains(t, released.fail(t, g.program, append(m.args(), "--replace", m.addr)...), "older release", g.name)
		d.resume(m, current, "--replace", m.addr)
	}

	d.requireReleaseRefusesDirectories()
	requireHolds(t, d.client, samples)
}

func TestANewClusterStartsAtTheNewestVersion(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *deployment{
		"with a controller": func(t *testing.T) *deployment { return deploy(t, current, 3, 3, 1) },
		"with a ring file":  func(t *testing.T) *deployment { return deployRing(t, current, 3, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			for _, m := range d.members() {
				m.awaitFormat(t, 2)
			}
			assert.Equal(t, 2, d.version())
			assert.Equal(t, upgraded, current.run(t, "client", append(d.target(), "upgrade")...))
		})
	}
	t.Run("in memory", func(t *testing.T) {
		controller := current.start(t, "shardcontroller", "0").AwaitReady()
		assert.Contains(t, released.fail(t, "server", "0", controller), "older release")
		assert.Regexp(t, `"cluster_version": ?2`, current.run(t, "client", controller, "status", "--json"))
	})
	t.Run("a group with an older member", func(t *testing.T) {
		members := newGroup(t, "controller", "shardcontroller", 3).members
		slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.addr, b.addr) })
		members[0].start(t, current) // The first address founds the group.
		members[1].start(t, current)
		members[2].start(t, released)
		cluster.Await(t, "the refusal", func() bool { return strings.Contains(members[2].Stderr(), "older release") })
	})
	t.Run("standalone", func(t *testing.T) {
		m := newGroup(t, "", "server", 1).members[0]
		m.start(t, current)
		m.AwaitReady()
		m.awaitFormat(t, 2)
	})
}

// version returns the cluster's version, on which status --json and the Go client must agree.
func (d *deployment) version() int {
	d.t.Helper()
	var printed struct {
		Version int `json:"cluster_version"`
	}
	require.NoError(d.t, json.Unmarshal([]byte(current.run(d.t, "client", append(d.target(), "status", "--json")...)), &printed))
	require.EqualValues(d.t, printed.Version, d.status().ClusterVersion)
	return printed.Version
}

// upgrade raises a cluster from version 1, and then repeats the command.
func (d *deployment) upgrade() {
	d.t.Helper()
	require.Equal(d.t, 1, d.version())
	d.requireFormat(1)
	for range 2 {
		require.Equal(d.t, upgraded, current.run(d.t, "client", append(d.target(), "upgrade")...))
		require.Equal(d.t, 2, d.version())
	}
	again, err := d.client.Upgrade(d.t.Context())
	require.NoError(d.t, err)
	require.Equal(d.t, 2, again)
	for _, m := range d.members() {
		m.awaitFormat(d.t, 2)
	}
}

// requireUpgradeRefused requires that upgrade gives a reason and changes nothing.
func (d *deployment) requireUpgradeRefused(reason string) {
	d.t.Helper()
	require.Contains(d.t, current.fail(d.t, "client", append(d.target(), "upgrade")...), reason)
	require.Equal(d.t, 1, d.version())
	d.requireFormat(1)
}

// wipe stops a member and gives it an empty directory.
func (d *deployment) wipe(m *member) {
	d.t.Helper()
	m.stop(d.t)
	m.dir = d.t.TempDir()
}

// requireReleaseRefusesDirectories stops the cluster, offers each directory to
// the release, and starts the cluster again.
func (d *deployment) requireReleaseRefusesDirectories() {
	d.t.Helper()
	for _, m := range d.members() {
		m.Kill()
		m.requireReleaseRefusesDirectory(d.t)
	}
	d.startAll(current)
	d.awaitHealthy()
	require.Equal(d.t, 2, d.version())
}

func (m *member) requireReleaseRefusesDirectory(t *testing.T) {
	t.Helper()
	require.Contains(t, released.fail(t, m.group.program, m.args()...), "has format 2, and this program reads only format 1")
}

// awaitFormat waits, because a follower learns of an upgrade a moment after its leader.
func (m *member) awaitFormat(t *testing.T, want int) {
	t.Helper()
	cluster.Await(t, "the format of "+m.addr+" of "+m.group.name, func() bool { return m.format(t) == want })
}

// The release cannot say which cluster it is in, but an upgraded one has no such server.
func TestAnUpgradedClustersClientDoesNotCallTheReleasesServer(t *testing.T) {
	d := deploy(t, current, 1, 1)
	ours := d.servers[0].members[0]
	ours.stop(t)
	otherController := released.start(t, "shardcontroller", "0", "--placement", "hash").AwaitReady()
	released.start(t, "server", ours.addr, otherController).AwaitReady()

	complaint := current.fail(t, "client", "--timeout", "1s", d.controller.list(), "put", "key", "astray")
	assert.Contains(t, complaint, "belongs to another cluster")
	assert.Empty(t, released.run(t, "client", otherController, "scan"))
}
