package groups

import (
	"context"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestKilledLeaderRefusesNoCallAndLosesNoWrite(t *testing.T) {
	d := deploy(t, 1, 3)
	g, load := d.servers[0], d.startLoad()
	old, term := d.leader(g), d.statusOf(g).Term

	old.Kill()
	load.awaitProgress()
	d.leader(g, old)
	assert.Greater(t, d.statusOf(g).Term, term)

	// With the second leader gone too, nothing commits unless the first has caught up.
	g.start(old)
	old.AwaitReady()
	d.leader(g).Kill()
	load.finish()
}

func TestSilentLeaderRefusesNoCallAndLosesNoWrite(t *testing.T) {
	d := deploy(t, 1, 3)
	g, load := d.servers[0], d.startLoad()
	old := d.leader(g)

	old.Signal(syscall.SIGSTOP)
	load.awaitProgress()
	d.leader(g, old)

	// It wakes up thinking that it leads.
	old.Signal(syscall.SIGCONT)
	d.awaitWhole(g)
	load.finish()
}

func TestControllersLeaderIsKilledDuringAMove(t *testing.T) {
	testControllerFailover(t, syscall.SIGKILL)
}

func TestControllersLeaderFallsSilentDuringAMove(t *testing.T) {
	testControllerFailover(t, syscall.SIGSTOP)
}

func testControllerFailover(t *testing.T, signal syscall.Signal) {
	d := deploy(t, 3, 1, 1)
	ballast, load := d.addBallast(), d.startLoad()
	old := d.leader(d.controller)

	d.beginMove()
	old.Signal(signal)
	d.leader(d.controller, old)
	d.wait()

	load.finish()
	d.requireStored(ballast)
}

func TestCleanStopHandsLeadershipOver(t *testing.T) {
	d := deploy(t, 3, 3)
	load := d.startLoad()
	for _, g := range d.groups() {
		old := d.leader(g)
		logged := len(old.Stderr())
		old.Signal(syscall.SIGTERM)
		require.Equal(t, 0, old.Wait())
		assert.Regexp(t, `following|no longer leads`, old.Stderr()[logged:], "it should live to see its term end")
		d.leader(g, old)
	}
	assert.Equal(t, "up", d.statusOf(d.servers[0]).State, "one member's stop must not make its group leave")
	load.finish()
}

func TestMinorityRefusesAndSaysWhy(t *testing.T) {
	d := deploy(t, 1, 3)
	g := d.servers[0]
	require.NoError(t, d.client.Put(t.Context(), "key", "before"))
	last := d.leader(g)
	for _, m := range g.except(last) {
		m.Kill()
	}

	cluster.Await(t, "a refusal that gives the reason", func() bool {
		get := process.Start(t, "client", "--timeout", "500ms", d.controller.addresses(), "get", "key")
		require.Equal(t, 1, get.Wait(), "a minority must not answer a read")
		return regexp.MustCompile(`^error: .*shard-a.*majority`).MatchString(get.Stderr())
	})
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, d.client.Put(ctx, "key", "during"), client.ErrUnavailable)

	g.start(g.except(last)[0])
	d.requireStored(items{"key": "before"})
}

func TestNewClientsConnectWhileAControllersMemberIsDead(t *testing.T) {
	d := deploy(t, 3, 1)
	for _, m := range d.controller.members {
		m.Kill()
		for range 50 {
			c, err := client.Dial(t.Context(), d.controller.addresses())
			require.NoError(t, err)
			require.NoError(t, c.Close())
		}
		d.controller.start(m)
		m.AwaitStderr("following|elected")
	}
}
