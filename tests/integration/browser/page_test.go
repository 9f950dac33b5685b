//go:build !race

package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

const anyPort = "127.0.0.1:0"

func TestPage(t *testing.T) {
	browser := startBrowser(t)
	if *readme {
		takeReadmePicture(t, browser)
		return
	}
	for name, test := range map[string]func(*testing.T, context.Context){
		"a move passes through its phases":       testMove,
		"a ring's keys are found":                testRing,
		"a thousand shards by keyboard":          testKeyboard,
		"updates leave focus and selection":      testUpdates,
		"the controller is lost and found":       testLoss,
		"servers show their size and room":       testSizes,
		"keys and names are text":                testText,
		"without colour, in the dark and narrow": testLooks,
		"a dead server is named":                 testOutage,
		"a move keeps its time and reason":       testReasons,
		"a shard counts its own keys":            testShardCounts,
		"a moved key counts once":                testKeysCountOnce,
		"finding speaks of the range":            testFind,
		"a restart keeps moves and marks":        testRestart,
		"it leads to the new leader":             testNewLeader,
		"its advice names real commands":         testAdvice,
		"it says when paused, and fits a phone":  testPausedAndNarrow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}

// A gate holds up a controller's messages until it is opened.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate() gate {
	opened := make(chan struct{})
	return gate{opened, sync.OnceFunc(func() { close(opened) })}
}

func (g gate) pass(ctx context.Context) {
	select {
	case <-g.opened:
	case <-ctx.Done():
	}
}

func testMove(t *testing.T, browser context.Context) {
	begin, copying, commit := newGate(), newGate(), newGate()
	gates := func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch request.(type) {
			case *protocol.Begin:
				begin.pass(ctx)
				defer copying.pass(ctx)
			case *protocol.Commit:
				commit.pass(ctx)
			}
			return next(ctx, request)
		}
	}
	board, ctx := dashboard.New(dashboard.Options{}), t.Context()
	kv, servers := startCluster(t, shardcontroller.Options{Around: rpc.Chain(gates, board.Middleware)}, 2, cluster.Poll)
	slices.Sort(servers)
	require.NoError(t, kv.Move(ctx, servers[0], cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, kv.MultiPut(ctx, []string{"ant", "wasp", "worm"}, []string{"1", "2", "3"}))
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#moves", "No moves since this controller started")
	page.await("#decisions", "This controller is static")

	require.NoError(t, kv.Move(ctx, servers[1], cluster.Shards(t, "[N, Z]")...))
	page.await("#moves", "[N, Z] 1 → 2 waiting")
	page.find("wasp")
	page.await("#found", fmt.Sprintf("wasp belongs in the range [N, Z], owned by 2 %s. That range is still held by 1 %s.", servers[1], servers[0]))
	begin.open()
	page.await("#moves", "[N, Z] 1 → 2 copying")
	copying.open()
	page.await("#moves", "[N, Z] 1 → 2 frozen 2")
	page.picture("frozen")
	commit.open()
	page.await("#moves", "[N, Z] 1 → 2 committed 2")
	page.await("#found", servers[1]+", which holds that range.")
	page.await("#selected", "2 keys, 10 B")

	require.NoError(t, kv.Move(ctx, servers[1], cluster.Shards(t, "[A, A]")...))
	page.await("#moves", "[A, A] 1 → 2 committed 1") // though nothing held it up
}

func testRing(t *testing.T, browser context.Context) {
	board := dashboard.New(dashboard.Options{})
	kv, servers := startCluster(t, shardcontroller.Options{Placement: "hash", Around: board.Middleware}, 4, cluster.Poll)
	require.NoError(t, kv.Wait(cluster.Context(t)))
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#extent", "In ring order")
	page.picture("ring")
	for _, key := range []string{"ant", "Ant", "user:17"} {
		require.NoError(t, kv.Put(t.Context(), key, "here"))
		holder := slices.IndexFunc(servers, func(server string) bool {
			_, err := cluster.DialServer(t, server).Get(t.Context(), key)
			return err == nil
		})
		page.find(key)
		page.await("#found", key+" belongs in the range")
		page.await("#found", servers[holder]+", which holds that range.")
	}
}

func testKeyboard(t *testing.T, browser context.Context) {
	_, board := newScript(newSurvey(users(1000), 40), dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#totals", "Shards 1,000")
	page.picture("thousand")
	for range 6 { // the box, its button, two for zoom, the measure, the strip
		page.press(kb.Tab)
	}
	require.Equal(t, "strip", page.eval("document.activeElement.id"))
	page.press(kb.Home, kb.Enter)
	page.await("#selected", "server-1 · 0 requests/s")
	page.press(kb.ArrowRight, kb.ArrowRight)
	page.await("#selected", "[USER:0025, USER:0034] · 1 server-1 · 2 requests/s")
	page.press(kb.End, kb.ArrowRight)
	page.await("#extent", "of 1,000, a column for each shard")
	page.awaitThat("#extent", "a later window", func(shown string) bool { return !strings.HasPrefix(shown, "1 to") })
	page.press(kb.Escape)
	page.await("#extent", "In key order")

	page.press("/")
	require.Equal(t, "key", page.eval("document.activeElement.id"))
	page.find("user:7777")
	page.await("#selected", "[USER:7775, USER:7784] · 4 server-4 · 777 requests/s")
	page.do(chromedp.Focus(chromedp.ID("strip")))
	page.press(kb.Tab, kb.Tab, kb.Enter) // to the first server
	require.NotEqual(t, "0", page.count(".owners .colour-3.faded"))
	page.picture("singled-out")
	page.press(kb.Enter)
	require.Equal(t, "0", page.count(".faded"))
}

func testUpdates(t *testing.T, browser context.Context) {
	var script *script
	script, board := newScript(newSurvey([]string{"", "M", "T"}, 1), dashboard.Options{Decisions: func() (decisions []balancer.Decision) {
		for i := range script.survey.Load().Config.Shards {
			decisions = append(decisions, balancer.Decision{At: time.Unix(int64(i), 0), Text: fmt.Sprint("decision ", i)})
		}
		return decisions
	}})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#decisions", "decision 2")
	page.do(chromedp.Click(chromedp.CSS(".column:nth-child(2)")), chromedp.Focus(chromedp.CSS(`[data-server="3"]`)))
	page.eval(`getSelection().selectAllChildren(document.querySelector("#decisions span"))`)

	script.survey.Store(newSurvey([]string{"", "C", "F", "M", "T"}, 1))
	page.await("#decisions", "decision 4")
	require.Equal(t, "3", page.eval("document.activeElement.dataset.server"))
	require.Equal(t, "decision 2", page.eval("getSelection()"))
	require.Contains(t, page.text("#selected"), "[M, S] · 4 server-4")
}

func testLoss(t *testing.T, browser context.Context) {
	script, board := newScript(newSurvey(users(8), 1), dashboard.Options{})
	address := process.FreeAddress(t)
	site := serve(t, address, board)
	page := open(t, browser, site.URL)
	page.await("#link", "Live")
	page.await("#controller", "controller:1 follower, 3 behind controller:2 leader controller:3 down term 2")
	page.await("#servers", "server-8 up server-8:2 2/3 up 1 0 0 B 25.0%")

	site.Close()
	page.await("#trouble", "Lost the controller. Still trying. What is below is from")
	page.picture("lost")
	script.refusal.Store(&protocol.Refusal{Code: protocol.NotLeader, Leader: "controller:1"})
	serve(t, address, board)
	page.await("#trouble", "The leader is controller:1")
	script.refusal.Store(nil)
	page.await("#link", "Live")
	require.Empty(t, page.text("#trouble"))
}

func testSizes(t *testing.T, browser context.Context) {
	survey := newSurvey(users(8), 1)
	survey.Status.Servers[0].Figures = protocol.Figures{Bytes: 40 << 20, Room: 8 << 20, Limit: protocol.MemoryLimit}
	survey.Status.Servers[1].Figures = protocol.Figures{Bytes: 300 << 30, Limit: protocol.DiskLimit}
	survey.Loads[2].Stored = []protocol.KeyBucket{{Start: "USER:003", Bytes: 2048}} // as before the upgrade
	_, board := newScript(survey, dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	for _, shown := range []string{"40.0 MiB 8.0 MiB", "300.0 GiB full", "2.0 KiB no limit"} {
		page.await("#servers", shown)
	}
	page.picture("sizes")
	require.Equal(t, "true", page.eval(`(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth)(document.querySelector("#servers"))`))
}

func testText(t *testing.T, browser context.Context) {
	const markup, shown = "<U>X</U>\xff\n\u202e", `<U>X</U>\xff\n\u202e`
	survey := newSurvey([]string{"", markup}, 1)
	survey.Config.Groups[1].Name, survey.Status.Servers[1].Name = markup, markup
	survey.Status.Warnings = []string{markup}
	survey.Status.Losses = []protocol.Loss{{Server: markup, Spans: []keyspace.Span{{}}, Reason: "it came back empty"}}
	_, board := newScript(survey, dashboard.Options{Decisions: func() []balancer.Decision { return []balancer.Decision{{Text: markup}} }})
	site := serve(t, anyPort, board)
	page := open(t, browser, site.URL)
	page.await("#notices", "Lost: [0, Z] on "+shown+": it came back empty Warning: "+shown)
	page.find(`"` + shown + `"`)
	for _, part := range []string{"#found code", "#servers", "#selected code", "#decisions"} {
		page.await(part, shown)
	}
	page.picture("text")
	require.Equal(t, "0", page.count("u"))
	require.Equal(t, site.URL, page.eval(`[...new Set(performance.getEntriesByType("resource").map((r) => new URL(r.name).origin))]`))
}

func testLooks(t *testing.T, browser context.Context) {
	_, board := newScript(newSurvey(users(8), 1), dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#strip", "1 2 3 4 5 6 7 8")
	require.Equal(t, "8", page.eval(`new Set([...document.querySelectorAll(".owners div")].map((e) => getComputedStyle(e).backgroundImage)).size`))

	const background = "getComputedStyle(document.body).backgroundColor"
	page.prefer("light")
	light := page.eval(background)
	page.prefer("dark")
	require.NotEqual(t, light, page.eval(background))
	page.picture("dark")

	page.do(chromedp.EmulateViewport(360, 740))
	cluster.Await(t, "the page to fit", func() bool { return page.eval("document.documentElement.scrollWidth <= innerWidth") == "true" })
	page.picture("narrow")
}
