//go:build !race

package browser

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/ctl/ycsb"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

var readme = flag.Bool("readme", false, "retake the manual's pictures")

const (
	maxPictureBytes = 200_000
	pictureRate     = 3000 // requests a second
	defaultPoll     = 0
)

// takeReadmePicture watches the balancer spread a hot prefix from one server over eight.
func takeReadmePicture(t *testing.T, browser context.Context) {
	b := balancer.Start(balancer.Options{Dynamic: true})
	t.Cleanup(b.Close)
	board := dashboard.New(dashboard.Options{Decisions: b.Decisions})
	var controller rpc.Handler
	keep := func(next rpc.Handler) rpc.Handler { controller = next; return next }
	kv, servers := startCluster(t, shardcontroller.Options{Around: rpc.Chain(board.Middleware, b.Middleware, keep)}, 8, defaultPoll)
	pause := func(paused bool) {
		_, err := controller(t.Context(), &protocol.Pause{RequestID: protocol.RequestID{Caller: protocol.NewID(), Seq: 1}, Paused: paused})
		require.NoError(t, err)
	}
	cluster.Await(t, "the balancer to give out the keyspace", func() bool {
		config, err := kv.Query(t.Context())
		require.NoError(t, err)
		return slices.ContainsFunc(servers, func(server string) bool { return len(config.Shards(server)) > 0 })
	})

	pause(true) // or it would chase the loading of the keys
	startHotPrefix(t, kv)
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.prefer("light")
	page.do(chromedp.EmulateViewport(1400, 960))
	page.awaitTotal(1, "the loading to fade", func(rate float64) bool { return rate > 0.9*pictureRate && rate < 1.1*pictureRate })
	pause(false)
	page.awaitTotal(2, "an even load", func(imbalance float64) bool { return imbalance <= 1.1 })
	page.await("#totals", "Keys 100,000")

	picture := shrink(t, page.screenshot())
	require.Less(t, len(picture), maxPictureBytes)
	require.NoError(t, os.WriteFile(filepath.Join(process.ModuleRoot(t), "docs", "operate", "dashboard.png"), picture, 0o644))
}

// startHotPrefix loads keys, and asks for them until the test ends.
func startHotPrefix(t *testing.T, store ycsb.Store) {
	workload := ycsb.Default()
	workload.Distribution, workload.Keys, workload.Rate = ycsb.HotPrefix, 100_000, pictureRate
	runner, err := ycsb.New(store, workload)
	require.NoError(t, err)
	require.NoError(t, runner.Load(cluster.Context(t)))
	var running sync.WaitGroup
	running.Go(func() { runner.Run(t.Context(), time.Hour) })
	t.Cleanup(running.Wait)
}

// awaitTotal waits on the nth figure at the top of the page.
func (p *tab) awaitTotal(n int, what string, holds func(float64) bool) {
	p.t.Helper()
	p.awaitThat(fmt.Sprintf("#totals div:nth-child(%d) dd", n), what, func(shown string) bool {
		figure, err := strconv.ParseFloat(strings.ReplaceAll(shown, ",", ""), 64)
		return err == nil && holds(figure)
	})
}

// shrink redraws a PNG in the 256 commonest of its colours that differ visibly.
func shrink(t *testing.T, file []byte) []byte {
	full, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	uses, size := map[color.Color]int{}, full.Bounds().Size()
	for i := range size.X * size.Y {
		uses[full.At(i%size.X, i/size.X)]++
	}
	var palette color.Palette
	taken := map[[3]uint32]bool{}
	for _, c := range slices.SortedFunc(maps.Keys(uses), func(a, b color.Color) int { return uses[b] - uses[a] }) {
		r, g, b, _ := c.RGBA()
		if shade := [3]uint32{r >> 11, g >> 11, b >> 11}; !taken[shade] && len(palette) < 256 {
			palette, taken[shade] = append(palette, c), true
		}
	}
	small := image.NewPaletted(full.Bounds(), palette)
	draw.Draw(small, small.Rect, full, image.Point{}, draw.Src)
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, small))
	return encoded.Bytes()
}
