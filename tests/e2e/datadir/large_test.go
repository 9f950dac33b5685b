package datadir

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

var gibibytes = flag.Float64("gib", 1, "how many GiB BenchmarkLargeStore stores")

// BenchmarkLargeStore loads a disk store with far more than its memory, reads it, restarts
// it, and moves it all to another. The values have 1,000 bytes that do not compress.
func BenchmarkLargeStore(b *testing.B) {
	const valueBytes, loaders, batch, gets = 1000, 8, 100, 20_000
	keys := int(*gibibytes*(1<<30)/valueBytes) / batch * batch
	keyOf := func(i int) string { return fmt.Sprintf("key:%016x", uint64(i)*0x9e3779b97f4a7c15) }
	timed := func(unit string, per time.Duration, work func()) {
		began := time.Now()
		work()
		b.ReportMetric(float64(time.Since(began))/float64(per), unit)
	}
	for b.Loop() {
		ctx, controller := b.Context(), process.StartNode(b, "shardcontroller", "--data-dir", b.TempDir(), "0")
		startServer := func(dir, address string) process.Node {
			return process.StartNode(b, "server", "--data-dir", dir, "--store", "disk", "--max-memory", "64MiB", address, controller.Addr)
		}
		dir, c := b.TempDir(), cluster.Dial(b, controller.Addr)
		first, second := startServer(dir, process.FreeAddress(b)), startServer(b.TempDir(), "0")
		moveTo := func(server string) {
			require.NoError(b, c.Move(ctx, server, cluster.Shards(b, "[0, Z]")...))
			require.NoError(b, c.Wait(ctx))
		}
		moveTo(first.Addr)

		timed("s-load", time.Second, func() {
			var loading errgroup.Group
			loading.SetLimit(loaders)
			for from := 0; from < keys; from += batch {
				loading.Go(func() error {
					names, values, noise := make([]string, batch), make([]string, batch), make([]byte, batch*valueBytes)
					_, _ = rand.NewChaCha8([32]byte{byte(from), byte(from >> 8), byte(from >> 16)}).Read(noise)
					for i := range batch {
						names[i], values[i] = keyOf(from+i), string(noise[i*valueBytes:][:valueBytes])
					}
					return c.MultiPut(ctx, names, values)
				})
			}
			require.NoError(b, loading.Wait())
		})
		timed("µs-get", gets*time.Microsecond, func() {
			for range gets {
				value, err := c.Get(ctx, keyOf(rand.IntN(keys)))
				require.NoError(b, err)
				require.Len(b, value, valueBytes)
			}
		})
		b.ReportMetric(peakMiB(b, first), "MiB-loading")

		first.Kill()
		timed("s-restart", time.Second, func() { first = startServer(dir, first.Addr) })
		b.ReportMetric(peakMiB(b, first), "MiB-restarting")

		timed("s-move", time.Second, func() { moveTo(second.Addr) })
		b.ReportMetric(peakMiB(b, first), "MiB-sending")
		b.ReportMetric(peakMiB(b, second), "MiB-receiving")
		count, err := c.Count(ctx)
		require.NoError(b, err)
		require.Equal(b, keys, count)
		time.Sleep(5 * time.Second) // Pebble deletes files in the background.
		b.ReportMetric(diskMiB(dir), "MiB-disk-left")
	}
}

func peakMiB(b *testing.B, server process.Node) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Pid()))
	require.NoError(b, err, "measuring memory needs Linux")
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kibibytes / 1024
}

// diskMiB skips any file that is deleted meanwhile.
func diskMiB(dir string) (size float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return size
}
