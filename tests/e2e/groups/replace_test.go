package groups

import (
	"os"
	"testing"

	"shardkv/tests/harness/process"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplaceAServersMemberAtANewAddress(t *testing.T) {
	d := deploy(t, 1, 3)
	testReplace(d, d.servers[0], process.FreeAddress(t))
}

func TestReplaceAServersMemberAtTheSameAddress(t *testing.T) {
	d := deploy(t, 1, 3)
	testReplace(d, d.servers[0], "")
}

func TestReplaceAControllersMemberAtANewAddress(t *testing.T) {
	d := deploy(t, 3, 1)
	testReplace(d, d.controller, process.FreeAddress(t))
}

func TestReplaceAControllersMemberAtTheSameAddress(t *testing.T) {
	d := deploy(t, 3, 1)
	testReplace(d, d.controller, "")
}

// testReplace destroys g's leader and replaces it, at addr unless that is empty.
func testReplace(d *deployment, g *group, addr string) {
	load := d.startLoad()
	m := d.leader(g)
	dead := m.addr
	m.Kill()
	require.NoError(d.t, os.RemoveAll(m.dir))

	if addr != "" {
		m.addr = addr
	}
	g.start(m, "--replace", dead)
	m.AwaitReady()
	m.AwaitStderr("caught up")
	d.awaitWhole(g)

	// The flag is harmless afterwards.
	m.Kill()
	g.start(m, "--replace", dead)
	m.AwaitReady()

	// From here on, nothing commits without the newcomer.
	g.except(m)[0].Kill()
	d.leader(g)
	require.NoError(d.t, d.client.Join(d.t.Context(), "bear:713"))
	load.finish()
}

func TestEmptiedMemberExitsWithTheReason(t *testing.T) {
	d := deploy(t, 3, 3)
	load := d.startLoad()
	for _, g := range d.groups() {
		m := g.except(d.leader(g))[0]
		m.Kill()
		require.NoError(t, os.RemoveAll(m.dir))

		g.start(m)
		assert.Equal(t, 1, m.Wait())
		assert.Regexp(t, `(?m)^error: .*--replace`, m.Stderr())

		// Its advice works, on the directory that it has left behind.
		g.start(m, "--replace", m.addr)
		m.AwaitStderr("caught up")
		g.except(m)[0].Kill()
	}
	load.finish()
}

func TestReplacedMemberCannotComeBack(t *testing.T) {
	d := deploy(t, 1, 3)
	g := d.servers[0]
	old, before := g.members[0], *g
	old.Kill()

	g.members = append(g.except(old), newMember(t))
	g.start(g.members[2], "--replace", old.addr)
	d.awaitWhole(g)

	before.start(old)
	assert.Equal(t, 1, old.Wait())
	assert.Regexp(t, `(?m)^error: .*replaced`, old.Stderr())
}
