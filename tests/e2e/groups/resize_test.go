package groups

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// run starts a member with no flag that lists its group. A server is given the controller's address.
func (m *member) run(t *testing.T, program string, args ...string) {
	m.Process = process.Start(t, program, append([]string{m.addr, "--data-dir", m.dir}, args...)...)
}

// deployLoners starts a lone controller and a lone server, which has every key.
func deployLoners(t *testing.T, serverFlags ...string) *deployment {
	d := &deployment{t: t, controller: newGroup(t, "controller", 1, nil)}
	g := newGroup(t, "", 1, d.controller)
	g.name, d.servers = g.members[0].addr, []*group{g}
	d.controller.members[0].run(t, "shardcontroller")
	g.members[0].run(t, "server", append(serverFlags, d.controller.addresses())...)
	g.members[0].AwaitReady()
	d.client = cluster.Dial(t, d.controller.addresses())
	require.NoError(t, d.client.Balance(t.Context()))
	d.wait()
	return d
}

func TestLonersGrowAndLoseTheirFoundersUnderLoad(t *testing.T) {
	for _, store := range []string{"memory", "disk"} {
		t.Run(store, func(t *testing.T) {
			d := deployLoners(t, "--store", store)
			first, g := d.controller.addresses(), d.servers[0]
			start := func(m *member) {
				if slices.Contains(g.members, m) {
					m.run(t, "server", first, "--add-to", g.name, "--store", store)
				} else {
					m.run(t, "shardcontroller", "--add-to", first)
				}
			}
			load := d.startLoad()
			for _, g := range []*group{g, d.controller} {
				founder := g.members[0]
				g.members = append(g.members, newMember(t), newMember(t))
				start(g.members[1])
				start(g.members[2])
				d.awaitWhole(g)
				load.awaitProgress()

				remove := process.Start(t, "client", d.controller.addresses(), "remove", g.name, founder.addr)
				require.Zero(t, remove.Wait(), remove.Stderr())
				assert.Equal(t, 1, founder.Wait())
				assert.Regexp(t, `(?m)^error: .*removed`, founder.Stderr())
				g.members = g.except(founder)
				d.awaitWhole(g)
				load.awaitProgress()
			}
			acknowledged := load.abandon()

			// No command has the address of a controller that still exists.
			d.stopAll(syscall.SIGTERM, 0)
			for _, m := range d.members() {
				start(m)
			}
			for _, m := range d.members() {
				m.AwaitReady()
			}
			d.requireStored(acknowledged)
		})
	}
}

func TestALoneServerMovesOnlyOnceItHasStopped(t *testing.T) {
	d := deployLoners(t)
	old, moved, controller := d.servers[0].members[0], newMember(t), d.controller.addresses()
	ballast := d.addBallast()
	requireRefused := func(reason string, flags ...string) {
		t.Helper()
		moved.run(t, "server", append(flags, controller)...)
		require.Equal(t, 1, moved.Wait())
		require.Contains(t, moved.Stderr(), reason)
	}
	requireRefused("nothing has moved", "--moved-from", old.addr)
	requireRefused("no server called nobody", "--add-to", "nobody")

	old.Kill()
	moved.dir = filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(moved.dir, os.DirFS(old.dir)))
	old.run(t, "server", controller)
	old.AwaitReady()
	requireRefused("--moved-from " + old.addr)
	requireRefused("counts as up", "--moved-from", old.addr)

	old.Kill()
	moved.dir = old.dir
	for _, args := range [][]string{{"--moved-from", old.addr}, {"--moved-from", old.addr}, nil} {
		moved.run(t, "server", append(args, controller)...)
		moved.AwaitReady()
		d.requireStored(ballast)
		assert.Equal(t, old.addr, d.status().Servers[0].Name)
		moved.Kill()
	}
}
