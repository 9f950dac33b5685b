package programs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// BenchmarkResize changes the size of a ring of real servers all at once, beside
// callers whose calls must not fail. It reports the time until the ring has
// settled, and the slowest call meanwhile.
func BenchmarkResize(b *testing.B) {
	for _, sizes := range [][2]int{{50, 100}, {100, 200}, {70, 35}, {70, 1}} {
		b.Run(fmt.Sprint(sizes[0], " to ", sizes[1]), func(b *testing.B) {
			var took, slowest time.Duration
			for b.Loop() {
				r := startRing(b, sizes[0])
				stopCallers := r.startCallers()
				began := time.Now()
				r.resize(sizes[1])
				took, slowest = time.Since(began), stopCallers()
				cluster.RequireItems(b, r.client, r.items)
				r.kill()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds(), "s-to-settle")
			b.ReportMetric(slowest.Seconds(), "s-slowest-call")
		})
	}
}

type ring struct {
	b          *testing.B
	controller process.Node
	servers    []*process.Process
	client     *client.ShardKvClient
	items      map[string]string
}

func startRing(b *testing.B, size int) *ring {
	r := &ring{b: b, controller: process.StartNode(b, "shardcontroller", "0", "--placement", "hash"), items: map[string]string{}}
	r.client = cluster.Dial(b, r.controller.Addr)
	r.resize(size)
	for i := range 20_000 {
		r.items[fmt.Sprint("key", i)] = fmt.Sprint("value", i)
	}
	keys, values := cluster.Unzip(r.items)
	require.NoError(b, r.client.MultiPut(b.Context(), keys, values))
	return r
}

func (r *ring) resize(size int) {
	leavers := r.servers[min(size, len(r.servers)):]
	for _, server := range leavers {
		server.Signal(syscall.SIGTERM)
	}
	for len(r.servers) < size {
		r.servers = append(r.servers, process.Start(r.b, "server", "0", r.controller.Addr))
	}
	r.servers = r.servers[:size]
	for _, server := range r.servers {
		server.AwaitReady()
	}
	ctx, cancel := context.WithTimeout(r.b.Context(), 10*time.Minute)
	defer cancel()
	for _, server := range leavers {
		for !server.Exited() && ctx.Err() == nil {
			require.NoError(r.b, r.client.Wait(ctx))
			time.Sleep(50 * time.Millisecond)
		}
		require.Zero(r.b, server.Wait(), server.Stderr())
	}
	require.NoError(r.b, r.client.Wait(ctx))
}

// startCallers starts four callers, each of which tries 100 times a second.
func (r *ring) startCallers() (stop func() (slowest time.Duration)) {
	calling, stopCalling := context.WithCancel(r.b.Context())
	kv := cluster.Dial(r.b, r.controller.Addr)
	var slowest [4]time.Duration
	var callers sync.WaitGroup
	for caller := range slowest {
		callers.Go(func() {
			for i := caller; calling.Err() == nil; i += len(slowest) {
				key, began := fmt.Sprint("key", i%len(r.items)), time.Now()
				assert.NoError(r.b, cluster.PutAndGet(r.b.Context(), kv, key, r.items[key]))
				slowest[caller] = max(slowest[caller], time.Since(began))
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	return func() time.Duration {
		stopCalling()
		callers.Wait()
		return slices.Max(slowest[:])
	}
}

func (r *ring) kill() {
	for _, server := range r.servers {
		server.Kill()
	}
	r.controller.Kill()
}
