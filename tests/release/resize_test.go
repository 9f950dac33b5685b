package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

func TestAGroupKeepsItsSizeUntilTheUpgrade(t *testing.T) {
	d := deploy(t, released, 3, 1)
	remove := []string{d.controller.list(), "remove", "controller", d.controller.members[0].addr}
	assert.Contains(t, current.fail(t, "client", remove...), "runs an older release")
	for _, m := range d.members() {
		d.restart(m, current)
	}
	assert.Contains(t, current.fail(t, "client", remove...), "run upgrade")
	newcomer := process.Start(t, "shardcontroller", process.FreeAddress(t), "--data-dir", t.TempDir(), "--add-to", d.controller.list())
	require.Equal(t, 1, newcomer.Wait())
	assert.Contains(t, newcomer.Stderr(), "run upgrade")
	d.requireFormat(1)

	d.upgrade()
	current.run(t, "client", remove...)
	assert.Regexp(t, `shard-a +up`, released.run(t, "client", d.controller.list(), "status"))
}
