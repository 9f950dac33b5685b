// Package programs tests the real programs, each in a process of its own.
package programs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A node is a running server or controller.
type node struct {
	*process.Process
	addr string
}

func startNode(t *testing.T, program string, args ...string) node {
	t.Helper()
	p := process.Start(t, program, args...)
	return node{Process: p, addr: p.AwaitReady()}
}

// A deployment is a controller and its servers, with a client in the test's process.
type deployment struct {
	t          *testing.T
	controller node
	servers    []node // in byte order, which decides who inherits
	client     *client.ShardKvClient
}

// deploy starts a controller and n servers, which have no shards yet.
func deploy(t *testing.T, n int, serverFlags ...string) *deployment {
	t.Helper()
	d := &deployment{t: t, controller: startNode(t, "shardcontroller", "0")}
	for range n {
		d.servers = append(d.servers, startNode(t, "server", append(serverFlags, "0", d.controller.addr)...))
	}
	slices.SortFunc(d.servers, func(a, b node) int { return strings.Compare(a.addr, b.addr) })
	d.client = cluster.Dial(t, d.controller.addr)
	return d
}

// assign moves shards to a server and waits until it holds them.
func (d *deployment) assign(server node, shards string) {
	d.t.Helper()
	require.NoError(d.t, d.client.Move(d.t.Context(), server.addr, cluster.Shards(d.t, shards)...))
	d.wait()
}

func (d *deployment) wait() {
	d.t.Helper()
	require.NoError(d.t, d.client.Wait(cluster.Context(d.t)))
}

// fill writes n keys that start with prefix, and returns them with their values.
func (d *deployment) fill(prefix string, n int) map[string]string {
	d.t.Helper()
	items := map[string]string{}
	for i := range n {
		items[fmt.Sprint(prefix, i)] = fmt.Sprint("value ", i)
	}
	keys, values := unzip(items)
	require.NoError(d.t, d.client.MultiPut(d.t.Context(), keys, values))
	return items
}

func (d *deployment) status() client.Status {
	d.t.Helper()
	status, err := d.client.Status(d.t.Context())
	require.NoError(d.t, err)
	return status
}

func unzip(items map[string]string) (keys, values []string) {
	keys = slices.Sorted(maps.Keys(items))
	for _, key := range keys {
		values = append(values, items[key])
	}
	return keys, values
}
