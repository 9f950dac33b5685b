package groups

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestWatchShowsConfigurationsAndLeaders(t *testing.T) {
	d := deploy(t, 3, 3)
	watch := process.Start(t, "client", d.controller.addresses(), "watch")
	awaitLine := func(format string, args ...any) {
		t.Helper()
		watch.AwaitStdout(`(?m)^` + regexp.QuoteMeta(fmt.Sprintf(format, args...)) + `$`)
	}
	awaitEvents := func(g *group, leader *member, members []*member) {
		t.Helper()
		term := d.statusOf(g).Term
		for _, m := range members {
			role := "follower"
			if m == leader {
				role = "leader"
			}
			awaitLine("%s %s term=%d role=%s leader=%s read_only=%t", g.name, m.addr, term, role, leader.addr, m != leader)
		}
	}

	awaitLine("config %d", d.status().Version)
	for _, g := range d.groups() {
		awaitEvents(g, d.leader(g), g.members)
	}

	require.NoError(t, d.client.Join(t.Context(), "bear:713"))
	awaitLine("config %d", d.status().Version)

	g := d.servers[0]
	old := d.leader(g)
	old.Kill()
	watch.AwaitStderr("shard-a " + old.addr + " is unreachable")
	awaitEvents(g, d.leader(g, old), g.except(old))

	watch.Signal(syscall.SIGTERM)
	assert.Equal(t, 0, watch.Wait())
	for line := range strings.Lines(watch.Stdout()) {
		assert.Regexp(t, `^(config \d+|\S+ \S+ term=\d+ role=(leader|follower|candidate) leader=\S* read_only=(true|false))\n$`, line)
	}
}

func TestStatusShowsADeadMembersLag(t *testing.T) {
	d := deploy(t, 1, 3)
	g := d.servers[0]
	dead := g.except(d.leader(g))[0]
	awaitRow := func(pattern string) {
		t.Helper()
		row := regexp.MustCompile(`(?m)^shard-a +` + dead.addr + ` +` + pattern + `$`)
		cluster.Await(t, "status to show "+pattern, func() bool {
			status := process.Start(t, "client", d.controller.addresses(), "status")
			require.Equal(t, 0, status.Wait())
			return row.MatchString(status.Stdout())
		})
	}

	dead.Kill()
	d.startLoad().finish()
	awaitRow(`down +\d+ +[1-9]\d*`)
	g.start(dead)
	awaitRow(`follower +\d+ +0`)
}
