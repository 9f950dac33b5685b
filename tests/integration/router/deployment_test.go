package router

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A member is a durable server's process, which can be started again.
type member struct {
	*process.Process
	args []string
}

func (m *member) start(t *testing.T) { m.Process = process.Start(t, "server", m.args...) }

// A deployment is durable groups behind a router, each in processes of its own.
type deployment struct {
	caller
	groups  []ringShard
	members map[string]*member // by address
	ring    string             // the file's path, if there is one
	admin   *client.ShardKvClient
}

type ringShard struct {
	Name    string   `json:"name"`
	Members []string `json:"members"`
}

// plan lays out shard-a and shard-b.
func plan(t *testing.T, replicas int) *deployment {
	d := &deployment{groups: []ringShard{{Name: "shard-a"}, {Name: "shard-b"}}, members: map[string]*member{}}
	for i := range d.groups {
		for range replicas {
			addr := process.FreeAddress(t)
			d.groups[i].Members = append(d.groups[i].Members, addr)
			d.members[addr] = &member{args: []string{addr, "--data-dir", filepath.Join(t.TempDir(), "data")}}
		}
	}
	return d
}

func deployRing(t *testing.T, replicas int) *deployment {
	d := plan(t, replicas)
	d.ring = filepath.Join(t.TempDir(), "ring.json")
	writeRing(t, d.ring, 256, d.groups)
	for _, m := range d.members {
		m.args = append(m.args, "--ring", d.ring)
	}
	d.startMembers(t)
	d.caller = startRouter(t, "--ring", d.ring)
	d.awaitHealthy()
	return d
}

func deployController(t *testing.T, replicas int) *deployment {
	d := plan(t, replicas)
	controller := process.Start(t, "shardcontroller", "0", "--data-dir", t.TempDir()).AwaitReady()
	for _, g := range d.groups {
		for _, addr := range g.Members {
			m := d.members[addr]
			m.args = append(m.args, controller, "--group", g.Name, "--members", strings.Join(g.Members, ","))
		}
	}
	d.startMembers(t)
	d.admin = cluster.Dial(t, controller)
	require.NoError(t, d.admin.Balance(t.Context()))
	require.NoError(t, d.admin.Wait(cluster.Context(t)))
	d.caller = startRouter(t, "--controller", controller)
	d.awaitHealthy()
	return d
}

func writeRing(t *testing.T, path string, virtualNodes int, shards []ringShard) {
	encoded, err := json.Marshal(shards)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{"virtual_nodes": %d, "shards": %s}`, virtualNodes, encoded), 0o600))
}

func (d *deployment) startMembers(t *testing.T) {
	for _, m := range d.members {
		m.start(t)
	}
	for _, m := range d.members {
		m.AwaitReady()
	}
}

func (d *deployment) killMembers() {
	for _, m := range d.members {
		if !m.Exited() {
			m.Kill()
		}
	}
}

// awaitHealthy returns the shards once /healthz names a live leader for each.
func (d *deployment) awaitHealthy() (shards []shard) {
	d.t.Helper()
	cluster.Await(d.t, "a live leader of each shard", func() bool {
		h := d.health()
		shards = h.Shards
		return h.Status == "ok" && len(shards) == 2 && !d.members[shards[0].Leader].Exited() && !d.members[shards[1].Leader].Exited()
	})
	return shards
}

func startRouter(t *testing.T, args ...string) caller {
	return newCaller(t, process.Start(t, "router", append(args, "--listen", "0")...).AwaitReady())
}

// startServer starts one that keeps its keys in memory.
func startServer(t *testing.T, controller string) (p *process.Process, addr string) {
	p = process.Start(t, "server", "0", controller, "--poll", cluster.Poll.String())
	return p, p.AwaitReady()
}

// kvctl runs a command to its end, and requires its exit status.
func kvctl(t *testing.T, status int, args ...string) *process.Process {
	t.Helper()
	p := process.Start(t, "kvctl", args...)
	require.Equal(t, status, p.Wait())
	return p
}
