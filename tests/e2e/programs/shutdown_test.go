package programs

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestTerminatedServerExitsAfterHandingOverItsKeys(t *testing.T) {
	d := deploy(t, 2)
	leaver, successor := d.servers[0], d.servers[1]
	d.assign(leaver, "[0, Z]")
	items := d.fill("key", 5000)

	leaver.Signal(syscall.SIGTERM)
	require.Equal(t, 0, leaver.Wait())

	requireServes(t, d, successor, items)
	assert.Empty(t, d.status().Losses)
}

func TestTerminatedServerPassesOverADeadSuccessor(t *testing.T) {
	d := deploy(t, 3)
	a, b, c := d.servers[0], d.servers[1], d.servers[2]
	d.assign(a, "[0, G]")
	d.assign(b, "[H, Z]")
	items := d.fill("key", 5000)

	// A is first in line, and the controller cannot know yet that it is dead.
	a.Kill()
	b.Signal(syscall.SIGTERM)
	require.Equal(t, 0, b.Wait())

	requireServes(t, d, c, items)
}

func TestLastServerSaysWhatIsLost(t *testing.T) {
	d := deploy(t, 1)
	last := d.servers[0]
	d.assign(last, "[H, Z]")
	d.fill("key", 42)

	last.Signal(syscall.SIGTERM)
	assert.Equal(t, 1, last.Wait())
	assert.Regexp(t, `(?m)^error: lost 42 keys in \[H, Z\]: no other server`, last.Stderr())
}

func TestSecondSignalEndsAStuckDrain(t *testing.T) {
	d := deploy(t, 2)
	leaver, successor := d.servers[0], d.servers[1]
	d.assign(leaver, "[H, Z]")
	d.fill("key", 42)

	successor.Signal(syscall.SIGSTOP)
	leaver.Signal(syscall.SIGTERM)
	require.Eventually(t, func() bool {
		config, err := d.client.Query(t.Context())
		return err == nil && !slices.Contains(config.Servers(), leaver.Addr)
	}, cluster.Timeout, cluster.Poll, "the first signal should make the server leave")
	require.False(t, leaver.Exited(), "it should still be trying to drain")

	leaver.Signal(syscall.SIGINT)
	assert.Equal(t, 1, leaver.Wait())
	assert.Regexp(t, `(?m)^error: lost 42 keys in \[H, Z\]: it was told to stop`, leaver.Stderr())
}

// requireServes checks that a server owns the items and has their values.
func requireServes(t *testing.T, d *deployment, server process.Node, items map[string]string) {
	t.Helper()
	config, err := d.client.Query(t.Context())
	require.NoError(t, err)
	for key := range items {
		owner, _ := config.GetServer(key)
		require.Equal(t, server.Addr, owner, key)
	}
	cluster.RequireItems(t, cluster.DialServer(t, server.Addr), items)
}
