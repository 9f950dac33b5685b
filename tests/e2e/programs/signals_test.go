package programs

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func (d *deployment) requireItems(items map[string]string) {
	d.t.Helper()
	cluster.RequireItems(d.t, d.client, items)
}

// stopAndMoveTo gives a stopped server the range while the controller still
// takes it for up, so that the move begins and then hangs.
func (d *deployment) stopAndMoveTo(receiver, source process.Node) {
	receiver.Signal(syscall.SIGSTOP)
	require.NoError(d.t, d.client.Move(d.t.Context(), receiver.Addr, cluster.Shards(d.t, "[A, Z]")...))
	source.AwaitStderr(`move \d+: copying`)
}

func TestDestinationGetsSIGSTOPMidMove(t *testing.T) {
	d := deploy(t, 2)
	a, b := d.servers[0], d.servers[1]
	d.assign(a, "[A, Z]")
	items := d.fill("key", 10_000)
	d.stopAndMoveTo(b, a)

	for range 100 {
		require.NoError(t, d.client.Append(t.Context(), "log", "x"))
	}
	items["log"] = strings.Repeat("x", 100)
	d.requireItems(items)

	b.Signal(syscall.SIGCONT)
	d.wait()
	a.Kill()
	d.requireItems(items)
}

func TestDestinationGetsSIGKILLAndTheRangeIsMovedBack(t *testing.T) {
	d := deploy(t, 2)
	a, b := d.servers[0], d.servers[1]
	d.assign(a, "[A, Z]")
	items := d.fill("key", 1000)
	d.stopAndMoveTo(b, a)
	b.Kill()
	d.requireItems(items)

	d.assign(a, "[A, Z]")
	assert.Empty(t, d.status().Moves)
	assert.Empty(t, d.status().Losses)
	d.requireItems(items)
}

func TestServerGetsSIGKILLAndIsRestarted(t *testing.T) {
	d := deploy(t, 1)
	a := d.servers[0]
	d.assign(a, "[A, Z]")
	d.fill("key", 10)
	a.Kill()
	process.StartNode(t, "server", a.Addr, d.controller.Addr)

	_, err := d.client.Get(t.Context(), "key0")
	require.ErrorIs(t, err, client.ErrNotFound)
	d.requireItems(d.fill("fresh", 10))
	status := process.Start(t, "client", d.controller.Addr, "status")
	status.AwaitStdout(`\[A, Z\].*restarted without its keys`)
	d.controller.AwaitStderr(`the keys in \[A, Z\] are lost`)
}

func TestControllerGetsSIGSTOP(t *testing.T) {
	d := deploy(t, 2)
	d.assign(d.servers[0], "[A, Z]")
	d.fill("key", 10)
	d.controller.Signal(syscall.SIGSTOP)
	d.servers[0].AwaitStderr(`waiting for the controller`)
	d.requireItems(d.fill("meanwhile", 10))

	d.controller.Signal(syscall.SIGCONT)
	d.assign(d.servers[1], "[A, Z]")
}

func TestControllerGetsSIGKILLAndTheKeysAreRescued(t *testing.T) {
	d := deploy(t, 1)
	old := d.servers[0]
	d.assign(old, "[A, Z]")
	items := d.fill("key", 1000)
	d.controller.Kill()
	process.StartNode(t, "shardcontroller", d.controller.Addr)
	old.AwaitStderr(`forgotten this cluster.*deletes nothing.*kvctl rescue`)
	d.requireItems(items)

	d.client = cluster.Dial(t, d.controller.Addr)
	d.assign(process.StartNode(t, "server", "0", d.controller.Addr), "[0, Z]")
	rescue := process.Start(t, "kvctl", "rescue", "--controller", d.controller.Addr, old.Addr)
	require.Zero(t, rescue.Wait())
	assert.Equal(t, fmt.Sprintln("keys copied:", len(items)), rescue.Stdout())
	old.Kill()
	d.requireItems(items)
}
