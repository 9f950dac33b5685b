// Package programs tests the real programs, each in a process of its own.
package programs

import (
	"fmt"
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

// A deployment is a controller and its servers, with a client in the test's process.
type deployment struct {
	t          *testing.T
	controller process.Node
	servers    []process.Node // in byte order, which decides who inherits
	client     *client.ShardKvClient
}

// deploy starts a controller and n servers, which have no shards yet.
func deploy(t *testing.T, n int, serverFlags ...string) *deployment {
	t.Helper()
	d := &deployment{t: t, controller: process.StartNode(t, "shardcontroller", process.FreeAddress(t))}
	for range n {
		d.servers = append(d.servers, process.StartNode(t, "server", append(serverFlags, process.FreeAddress(t), d.controller.Addr)...))
	}
	slices.SortFunc(d.servers, func(a, b process.Node) int { return strings.Compare(a.Addr, b.Addr) })
	d.client = cluster.Dial(t, d.controller.Addr)
	return d
}

// assign moves shards to a server and waits until it holds them.
func (d *deployment) assign(server process.Node, shards string) {
	d.t.Helper()
	require.NoError(d.t, d.client.Move(d.t.Context(), server.Addr, cluster.Shards(d.t, shards)...))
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
	keys, values := cluster.Unzip(items)
	require.NoError(d.t, d.client.MultiPut(d.t.Context(), keys, values))
	return items
}

func (d *deployment) status() client.Status {
	d.t.Helper()
	status, err := d.client.Status(d.t.Context())
	require.NoError(d.t, err)
	return status
}
