package release

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A member is a place in a group, and the latest process to fill it.
type member struct {
	*process.Process
	group     *group
	addr, dir string
	version   version
}

// A group is the controller or one durable server.
type group struct {
	name    string
	program string
	flags   []string // those that every member takes
	members []*member
}

func newGroup(t *testing.T, name, program string, size int) *group {
	g := &group{name: name, program: program}
	for range size {
		g.members = append(g.members, g.newMember(t))
	}
	return g
}

func (g *group) newMember(t *testing.T) *member {
	return &member{group: g, addr: process.FreeAddress(t), dir: filepath.Join(t.TempDir(), "data")}
}

func (g *group) addresses() []string {
	var addrs []string
	for _, m := range g.members {
		addrs = append(addrs, m.addr)
	}
	return addrs
}

// list returns the addresses as --members and a client take them.
func (g *group) list() string { return strings.Join(g.addresses(), ",") }

// start does not wait, because a new group is ready only once every member has started.
func (m *member) start(t *testing.T, v version, flags ...string) {
	t.Helper()
	m.version = v
	m.Process = v.start(t, m.group.program, append(m.args(), flags...)...)
}

func (m *member) args() []string {
	args := []string{m.addr, "--data-dir", m.dir}
	if m.group.name != "" {
		args = append(args, "--members", m.group.list())
	}
	return append(args, m.group.flags...)
}

func (m *member) stop(t *testing.T) {
	t.Helper()
	m.Signal(syscall.SIGTERM)
	require.Zero(t, m.Wait())
}

// format returns the number in the data directory's FORMAT file.
func (m *member) format(t *testing.T) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(m.dir, "FORMAT"))
	require.NoError(t, err)
	var format int
	_, err = fmt.Sscanf(string(text), "shardkv data directory, format %d\n", &format)
	require.NoError(t, err)
	return format
}

// snapshot returns the name of the latest snapshot. Later ones have greater names.
func (m *member) snapshot(t *testing.T) string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(m.dir, "snapshot-*[0-9]"))
	require.NoError(t, err)
	return slices.Max(append(names, ""))
}

// A deployment is a durable cluster, and today's Go client of it.
type deployment struct {
	t          *testing.T
	controller *group // nil under a ring file
	ring       string // the ring file, or ""
	servers    []*group
	client     *client.ShardKvClient
	moves      int // how often exchange has been called
}

// deploy starts a controller and servers, as groups of the given sizes, and
// spreads the keyspace over the servers.
func deploy(t *testing.T, v version, controller int, servers ...int) *deployment {
	t.Helper()
	d := &deployment{t: t, controller: newGroup(t, "controller", "shardcontroller", controller)}
	for _, size := range servers {
		d.addGroup(size)
	}
	d.startAll(v)
	d.client = cluster.Dial(t, d.controller.list())
	require.NoError(t, d.client.Balance(t.Context()))
	d.wait()
	d.awaitHealthy()
	return d
}

// deployRing starts servers that have a ring file in place of a controller.
func deployRing(t *testing.T, v version, servers ...int) *deployment {
	t.Helper()
	d := &deployment{t: t, ring: filepath.Join(t.TempDir(), "ring.json")}
	var shards []string
	for _, size := range servers {
		g := d.addGroup(size)
		members, err := json.Marshal(g.addresses())
		require.NoError(t, err)
		shards = append(shards, fmt.Sprintf(`{"name": %q, "members": %s}`, g.name, members))
	}
	require.NoError(t, os.WriteFile(d.ring, fmt.Appendf(nil, `{"shards": [%s]}`, strings.Join(shards, ",")), 0o600))
	d.startAll(v)

	var err error
	d.client, err = client.DialRing(t.Context(), d.ring)
	require.NoError(t, err)
	t.Cleanup(func() { d.client.Close() })
	d.awaitHealthy()
	return d
}

// addGroup adds a server, shard-a first, and does not start it.
func (d *deployment) addGroup(size int) *group {
	g := newGroup(d.t, fmt.Sprintf("shard-%c", 'a'+len(d.servers)), "server", size)
	g.flags = append(d.target(), "--group", g.name, "--poll", "50ms")
	d.servers = append(d.servers, g)
	return g
}

// target returns the arguments by which a client or a server finds the cluster.
func (d *deployment) target() []string {
	if d.controller == nil {
		return []string{"--ring", d.ring}
	}
	return []string{d.controller.list()}
}

func (d *deployment) server(name string) *group {
	return d.servers[slices.IndexFunc(d.servers, func(g *group) bool { return g.name == name })]
}

func (d *deployment) groups() []*group {
	if d.controller == nil {
		return d.servers
	}
	return append([]*group{d.controller}, d.servers...)
}

func (d *deployment) members() []*member {
	var all []*member
	for _, g := range d.groups() {
		all = append(all, g.members...)
	}
	return all
}

func (d *deployment) startAll(v version) {
	d.t.Helper()
	for _, m := range d.members() {
		m.start(d.t, v)
	}
	for _, m := range d.members() {
		m.AwaitReady()
	}
}

// restart is one step of a rolling upgrade, or of the way back.
func (d *deployment) restart(m *member, v version) {
	d.t.Helper()
	d.t.Logf("restarting %s of %s as %s", m.addr, m.group.name, v)
	m.stop(d.t)
	d.resume(m, v)
}

// resume starts a member that has stopped, and waits for it to rejoin.
func (d *deployment) resume(m *member, v version, flags ...string) {
	d.t.Helper()
	m.start(d.t, v, flags...)
	m.AwaitReady()
	d.awaitHealthy()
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

// awaitHealthy waits until status shows every member as up and not far behind.
func (d *deployment) awaitHealthy() {
	d.t.Helper()
	const inFlight = 20 // Under load, a healthy follower is often a few entries behind.
	for _, g := range d.groups() {
		cluster.Await(d.t, "every member of "+g.name, func() bool {
			status := d.statusOf(g)
			var healthy []string
			for _, m := range status.Members {
				if m.Up && m.Lag <= inFlight {
					healthy = append(healthy, m.Address)
				}
			}
			return status.Leader != "" && slices.Equal(slices.Sorted(slices.Values(healthy)), slices.Sorted(slices.Values(g.addresses())))
		})
	}
}

// leader asks the members themselves. Status is as old as their last poll.
func (d *deployment) leader(g *group) *member {
	d.t.Helper()
	for event := range d.client.Watch(cluster.Context(d.t)) {
		if i := slices.Index(g.addresses(), event.Member); i >= 0 && event.Role == "leader" {
			return g.members[i]
		}
	}
	require.FailNow(d.t, g.name+" has no leader")
	return nil
}

// follower returns a member of a group of three that does not lead it.
func (d *deployment) follower(g *group) *member {
	d.t.Helper()
	leader := slices.Index(g.members, d.leader(g))
	return g.members[(leader+1)%len(g.members)]
}

func (d *deployment) wait() {
	d.t.Helper()
	require.NoError(d.t, d.client.Wait(cluster.Context(d.t)))
}

// exchange makes every server hand some keys to every other. Each ordered pair
// of servers has a range, which changes hands between the two at each call.
func (d *deployment) exchange() {
	d.t.Helper()
	n := len(d.servers)
	ranges := common.SplitInto(n * (n - 1))
	for _, first := range d.servers {
		for _, second := range d.servers {
			if first == second {
				continue
			}
			owner := []*group{first, second}[d.moves%2]
			require.NoError(d.t, d.client.Move(d.t.Context(), owner.name, ranges[0]))
			ranges = ranges[1:]
		}
	}
	d.moves++
	d.wait()
}

// requireFormat requires one format of every data directory.
func (d *deployment) requireFormat(want int) {
	d.t.Helper()
	for _, m := range d.members() {
		require.Equal(d.t, want, m.format(d.t), "%s of %s", m.addr, m.group.name)
	}
}
