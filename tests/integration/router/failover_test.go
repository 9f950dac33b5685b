package router

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestALeaderIsKilledDuringAProbeUnderARingFile(t *testing.T) {
	t.Parallel()
	testKilledLeader(t, deployRing(t, 3))
}

func TestALeaderIsKilledDuringAProbeUnderAController(t *testing.T) {
	t.Parallel()
	testKilledLeader(t, deployController(t, 3))
}

func testKilledLeader(t *testing.T, d *deployment) {
	acked := filepath.Join(t.TempDir(), "acked")
	target := []string{"--server", "http://" + d.addr, "--acked", acked}
	load, verify := append([]string{"load", "--count", "400"}, target...), append([]string{"verify"}, target...)
	assert.Equal(t, "400 writes acknowledged\n", kvctl(t, 0, load...).Stdout())
	assert.Equal(t, "400 acknowledged, 400 found, 0 missing\n", kvctl(t, 0, verify...).Stdout())

	probe := process.Start(t, "kvctl", append([]string{"probe", "--seconds", "600"}, target...)...)
	awaitMoreWrites(t, acked)
	old := d.awaitHealthy()[0]
	d.members[old.Leader].Kill()
	awaitMoreWrites(t, acked)
	now := d.awaitHealthy()[0]
	assert.Equal(t, "shard-a", now.Name)
	assert.NotEqual(t, old.Leader, now.Leader)
	assert.Contains(t, d.groups[0].Members, now.Leader)

	probe.Signal(os.Interrupt)
	require.Equal(t, 0, probe.Wait())
	result := probe.AwaitStdout(`^(\d+) writes acknowledged in [\d.]+ seconds, 0 attempts refused\n(longest pause: \d+\.\d\d s)\n$`)
	t.Log(result[2])
	total := recorded(acked)
	assert.Equal(t, fmt.Sprint(total-400), result[1])
	assert.Equal(t, fmt.Sprintf("%d acknowledged, %[1]d found, 0 missing\n", total), kvctl(t, 0, verify...).Stdout())
}

// recorded counts an acked file's writes.
func recorded(path string) int {
	text, _ := os.ReadFile(path) // It may not be there yet.
	return strings.Count(string(text), `{"key":`)
}

// awaitMoreWrites waits for enough writes that every shard has taken some.
func awaitMoreWrites(t *testing.T, path string) {
	goal := recorded(path) + 50
	cluster.Await(t, "more acknowledged writes", func() bool { return recorded(path) >= goal })
}

func TestAnETagSurvivesAMoveAFailoverAndARestart(t *testing.T) {
	t.Parallel()
	d := deployController(t, 3)
	tag := d.expect(201, "PUT", apple, "red").tag()

	require.NoError(t, d.admin.Move(t.Context(), "shard-b", cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, d.admin.Wait(cluster.Context(t)))
	assert.Equal(t, tag, d.expect(200, "GET", apple, "").tag(), "after the move")

	d.members[d.awaitHealthy()[1].Leader].Kill()
	assert.Equal(t, tag, d.expect(200, "GET", apple, "").tag(), "after the failover")

	d.killMembers()
	d.startMembers(t)
	d.expect(304, "GET", apple, "", "If-None-Match: "+tag)
	d.expect(204, "PUT", apple, "green", "If-Match: "+tag)
}

func TestDurableServersRefuseAnEditedRingFileAndKeepTheirData(t *testing.T) {
	t.Parallel()
	d := deployRing(t, 1)
	acked := filepath.Join(t.TempDir(), "acked")
	kvctl(t, 0, "load", "--ring", d.ring, "--count", "100", "--acked", acked)
	d.killMembers()

	a, b := d.groups[0], d.groups[1]
	for _, edit := range []struct {
		virtualNodes int
		shards       []ringShard
	}{
		{128, d.groups},
		{256, []ringShard{a, b, {"shard-c", []string{process.FreeAddress(t)}}}},
		{256, []ringShard{a, {"renamed", b.Members}}},
	} {
		writeRing(t, d.ring, edit.virtualNodes, edit.shards)
		for _, m := range d.members {
			m.start(t)
			require.Equal(t, 1, m.Wait())
			assert.Regexp(t, `(?m)^error: .*\b(ring|shard-b)\b`, strings.ReplaceAll(m.Stderr(), d.ring, ""))
			assert.Empty(t, m.Stdout())
		}
	}

	writeRing(t, d.ring, 256, d.groups)
	d.startMembers(t)
	assert.Equal(t, "100 acknowledged, 100 found, 0 missing\n", kvctl(t, 0, "verify", "--server", d.addr, "--acked", acked).Stdout())
}
