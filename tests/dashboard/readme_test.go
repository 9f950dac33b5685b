//go:build !race

package dashboard

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/balancer"
	"shardkv/internal/dashboard"
	"shardkv/internal/link"
	"shardkv/internal/ycsb"
	"shardkv/shardcontroller"
	"shardkv/tests/cluster"
	"shardkv/tests/process"
)

var readme = flag.Bool("readme", false, "retake docs/dashboard.png")

const maxPictureBytes = 200_000

// takeReadmePicture watches the balancer spread a hot prefix over eight servers.
func takeReadmePicture(t *testing.T, browser context.Context) {
	b := balancer.Start(balancer.Options{Dynamic: true})
	t.Cleanup(b.Close)
	board := dashboard.New(dashboard.Options{Decisions: b.Decisions})
	kv, servers := startCluster(t, shardcontroller.Options{Around: link.Chain(board.Middleware, b.Middleware)}, 8)

	cluster.Await(t, "the balancer to give out the keyspace", func() bool {
		config, err := kv.Query(t.Context())
		require.NoError(t, err)
		return slices.ContainsFunc(servers, func(server string) bool { return len(config.Shards(server)) > 0 })
	})

	workload := ycsb.Default()
	workload.Distribution, workload.Rate = ycsb.HotPrefix, 4000
	runner, err := ycsb.New(kv, workload)
	require.NoError(t, err)
	require.NoError(t, runner.Load(cluster.Context(t)))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { runner.Run(ctx, 2*cluster.Patience) })
	defer running.Wait()
	defer stop()

	page := open(t, browser, serve(t, anyPort, board).URL)
	page.prefer("light")
	page.await("#moves", "committed")
	page.awaitThat("#totals div:nth-child(2) dd", "an even load", func(shown string) bool {
		imbalance, err := strconv.ParseFloat(shown, 64)
		return err == nil && imbalance <= 1.1
	})
	require.Equal(t, strconv.Itoa(len(servers)), page.count("#servers .up"))

	path := filepath.Join(process.ModuleRoot(t), "docs", "dashboard.png")
	page.screenshot(path)
	picture, err := os.Stat(path)
	require.NoError(t, err)
	require.Less(t, picture.Size(), int64(maxPictureBytes))
}
