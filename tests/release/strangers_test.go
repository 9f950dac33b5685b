package release

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

// A released process cannot say which cluster it is in. After an upgrade, it is in another.

// briefly bounds a call that is expected to be refused until it gives up.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestAClientFromBeforeTheUpgradeRefusesReleasedStrangers(t *testing.T) {
	d := deploy(t, released, 1, 1, 1)
	atServer, atController := cluster.Dial(t, d.controller.list()), cluster.Dial(t, d.controller.list())
	for _, m := range d.members() {
		d.restart(m, current)
	}
	d.upgrade()

	server := d.server(atServer.Locate("key")).members[0]
	simple := cluster.DialServer(t, server.addr)
	server.stop(t)
	other := released.start(t, "shardcontroller", "0", "--placement", "hash").AwaitReady()
	released.start(t, "server", server.addr, other).AwaitReady()
	assert.ErrorContains(t, atServer.Put(briefly(t), "key", "astray"), "belongs to another cluster")
	assert.ErrorContains(t, simple.Put(briefly(t), "key", "astray"), "belongs to another cluster")
	assert.NotContains(t, released.run(t, "client", other, "scan"), "astray")

	controller := d.controller.members[0]
	controller.stop(t)
	released.start(t, "shardcontroller", controller.addr).AwaitReady()
	_, err := atController.Query(briefly(t))
	assert.ErrorContains(t, err, "belongs to another cluster")
}

// The released controller did not say that it was durable, so the client took it for one in memory.
func TestAClientFromBeforeTheRollLearnsThatItsClusterIsDurable(t *testing.T) {
	d := deploy(t, released, 1, 1)
	idle := cluster.Dial(t, d.controller.list())
	for _, m := range d.members() {
		d.restart(m, current)
	}
	controller := d.controller.members[0]
	controller.stop(t)
	current.start(t, "shardcontroller", controller.addr).AwaitReady()
	_, err := idle.Query(briefly(t))
	require.ErrorContains(t, err, "belongs to another cluster")
}
