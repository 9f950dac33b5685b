package programs

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

func TestIdleConnectionsAndManyRequests(t *testing.T) {
	const (
		idleClients = 40 // A server has five workers.
		callers     = 50
		requests    = 100_000
	)
	d := deploy(t, 1)
	server := d.servers[0]
	d.assign(server, "[0, Z]")
	require.NoError(t, d.client.Put(t.Context(), "greeting", "hello"))

	var idle []*client.SimpleClient
	for range idleClients {
		idle = append(idle, cluster.DialServer(t, server.Addr))
	}
	requireIdleClientsServed := func() {
		for _, kv := range idle {
			value, err := kv.Get(t.Context(), "greeting")
			require.NoError(t, err)
			require.Equal(t, "hello", value)
		}
	}
	requireIdleClientsServed()

	pids := map[string]int{"server": server.Pid(), "controller": d.controller.Pid(), "client": os.Getpid()}
	before, countErr := countOpenFiles(pids)

	var load errgroup.Group
	for caller := range callers {
		load.Go(func() error { return keepWriting(t.Context(), d.client, fmt.Sprint("key", caller), requests/callers/2) })
	}
	require.NoError(t, load.Wait())
	requireIdleClientsServed()

	t.Run("open files do not grow", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("counting a process's open files needs Linux's /proc")
		}
		require.NoError(t, countErr)
		after, err := countOpenFiles(pids)
		require.NoError(t, err)
		for name := range pids {
			assert.LessOrEqual(t, after[name], before[name], name)
		}
	})
}

// keepWriting writes a key and reads it back, a number of times.
func keepWriting(ctx context.Context, kv *client.ShardKvClient, key string, times int) error {
	for i := range times {
		if err := cluster.PutAndGet(ctx, kv, key, strconv.Itoa(i)); err != nil {
			return err
		}
	}
	return nil
}

func countOpenFiles(pids map[string]int) (map[string]int, error) {
	counts := map[string]int{}
	for name, pid := range pids {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		if err != nil {
			return nil, err
		}
		counts[name] = len(files)
	}
	return counts, nil
}
