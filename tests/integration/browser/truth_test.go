//go:build !race

package browser

// These tests are about the page telling the truth when things go wrong or change.

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"shardkv/durable"
	"shardkv/internal/balance/balancer"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// withOutage returns a cluster in which the group server-2 has lost its majority.
func withOutage() *protocol.Survey {
	survey := newSurvey([]string{"", "G", "T", "TWO"}, 1)
	dead := &survey.Status.Servers[1]
	dead.State, dead.Health = "down", protocol.Unheard(protocol.Group{Members: dead.Health.Addresses()})
	return survey
}

func testOutage(t *testing.T, browser context.Context) {
	_, board := newScript(withOutage(), dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#link", "Degraded")
	page.await("#notices", "server-2 is down. No call can reach [G, S]: start most of its members (server-2:1, server-2:2, server-2:3). "+
		"It may only be cut off from the controller, so check that first. Only if its data is gone for good, use leave server-2 --force")
	page.await("#notices", "these members are down: controller:3 of the controller, server-1:3 of server-1,")
	page.await("#servers", "server-2 down unknown 1 unknown unknown")
	require.Equal(t, "1", page.count(".column.unavailable"))
	page.do(chromedp.Click(chromedp.CSS(".column.unavailable")))
	page.await("#selected", "unavailable: server-2 is down")
	require.NotContains(t, page.text("#selected"), "0 keys")
	page.picture("outage")
}

func testFind(t *testing.T, browser context.Context) {
	_, board := newScript(withOutage(), dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#link", "Degraded")
	for key, want := range map[string]string{
		"absent":      "absent belongs in the range [0, F], owned by 1 server-1, which holds that range.",
		"hat":         "That range is unavailable, because server-2 is down.",
		"'two words'": "two words belongs in the range [TWO, ZZZ], owned by 4 server-4",
		"'two":        "is never closed",
	} {
		page.find(key)
		page.await("#found", want)
	}
}

// The balancer's own list has room for few decisions, and the journal for few moves.
func testReasons(t *testing.T, browser context.Context) {
	var latest atomic.Pointer[balancer.Decision]
	board := dashboard.New(dashboard.Options{Decisions: func() []balancer.Decision { return []balancer.Decision{*latest.Load()} }})
	const moves = 500
	survey := newSurvey(users(8), 1)
	survey.Status.Number = moves
	var reply protocol.Message
	controller := board.Middleware(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
		if _, asked := request.(*protocol.QuerySurvey); asked {
			return survey, nil
		}
		return reply, nil
	})
	pass := func(request, answer protocol.Message) {
		reply = answer
		_, err := controller(t.Context(), request)
		require.NoError(t, err)
	}
	from, to, spans := survey.Config.Groups[0], survey.Config.Groups[1], []keyspace.Span{{Start: "A", End: "C"}}
	for id := uint64(1); id <= moves; id++ {
		latest.Store(&balancer.Decision{At: time.Now(), Step: balancer.Step{Spans: spans, To: to.Name, Reason: fmt.Sprintf("reason %d.", id)}})
		pass(&protocol.Begin{Sender: protocol.Sender{Group: from}, To: to.Name}, &protocol.Changed{Number: id})
		pass(&protocol.Poll{Sent: []protocol.Progress{{Move: id, Tally: protocol.Tally{Keys: 1000 / id}}}},
			&protocol.Assignment{Moves: []protocol.OpenMove{{ID: id, From: from, To: to, Spans: spans}}})
		pass(&protocol.Commit{Move: id}, &protocol.Changed{})
	}
	page := open(t, browser, serve(t, anyPort, board).URL)
	for _, id := range []int{1, moves} {
		row := fmt.Sprintf(`#moves [data-key="%d"]`, id)
		page.await(row, fmt.Sprintf("reason %d.", id))
		require.Regexp(t, `^\d+ \d\d:\d\d:\d\d \[A, B\] 1 → 2 committed`, page.text(row))
	}
}

func testShardCounts(t *testing.T, browser context.Context) {
	board, ctx := dashboard.New(dashboard.Options{}), cluster.Context(t)
	kv, servers := startCluster(t, shardcontroller.Options{Around: board.Middleware}, 2, cluster.Poll)
	require.NoError(t, kv.Move(ctx, servers[0], cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, kv.MultiPut(ctx, []string{"apple", "banana", "cherry"}, []string{"1", "2", "3"}))
	for _, owner := range []string{servers[1], servers[0]} {
		require.NoError(t, kv.Move(ctx, owner, cluster.Shards(t, "[A, B]")...))
		require.NoError(t, kv.Wait(ctx))
	}
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#moves", "an operator ran move")
	for key, want := range map[string]string{"0": "· 0 keys", "a": "· 2 keys", "c": "· 1 key,"} {
		page.find(key)
		page.await("#selected", want)
	}

	// One bucket now has keys on both sides of a bound.
	survey := newSurvey([]string{"", "M"}, 2)
	survey.Status.Servers[0].Keys = 50
	survey.Loads[0].Stored, survey.Loads[0].Current = []protocol.KeyBucket{{Start: "A", Keys: 50}}, true
	_, scripted := newScript(survey, dashboard.Options{})
	page.do(chromedp.Navigate(serve(t, anyPort, scripted).URL))
	page.await("#link", "Live")
	page.find("a")
	page.await("#selected", "about 50 keys")
}

// The sender's polls are held up after the commit, so its last word includes what it gave away.
func testKeysCountOnce(t *testing.T, browser context.Context) {
	var sender atomic.Pointer[string]
	resume := newGate()
	defer resume.open()
	silence := func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch r := request.(type) {
			case *protocol.Commit:
				sender.Store(&r.Sender.Group.Name)
			case *protocol.Poll:
				if name := sender.Load(); name != nil && *name == r.Sender.Group.Name {
					resume.pass(ctx)
				}
			}
			return next(ctx, request)
		}
	}
	board, ctx := dashboard.New(dashboard.Options{}), cluster.Context(t)
	kv, servers := startCluster(t, shardcontroller.Options{Around: rpc.Chain(silence, board.Middleware)}, 2, cluster.Poll)
	require.NoError(t, kv.Move(ctx, servers[0], cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, kv.MultiPut(ctx, []string{"ant", "wasp", "worm"}, []string{"1", "2", "3"}))
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#selected", "· 3 keys")

	require.NoError(t, kv.Move(ctx, servers[1], cluster.Shards(t, "[N, Z]")...))
	keys := map[string]uint64{}
	cluster.Await(t, "the receiver to report its keys", func() bool {
		status, err := kv.Status(ctx)
		require.NoError(t, err)
		for _, line := range status.Servers {
			keys[line.Name] = line.Keys
		}
		return keys[servers[1]] == 2
	})
	require.LessOrEqual(t, keys[servers[0]], uint64(1))
	page.await("#servers", servers[1]+" up 1 2")
	require.Regexp(t, `Keys about [23]$`, page.text("#totals"))
	resume.open()
	page.await("#totals", "Keys 3")
}

func testRestart(t *testing.T, browser context.Context) {
	address, dir, ctx := process.FreeAddress(t), t.TempDir(), cluster.Context(t)
	var board atomic.Pointer[dashboard.Dashboard]
	start := func(around rpc.Middleware) *shardcontroller.Controller {
		board.Store(dashboard.New(dashboard.Options{}))
		controller, err := shardcontroller.Start(shardcontroller.Options{
			Listen: address, Log: durable.Log(durable.Options{Dir: dir}), Around: rpc.Chain(around, board.Load().Middleware),
		})
		require.NoError(t, err)
		t.Cleanup(func() { controller.Close() })
		return controller
	}
	controller := start(func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, isCommit := request.(*protocol.Commit); isCommit {
				return nil, protocol.Refuse(protocol.Busy, "not before the restart")
			}
			return next(ctx, request)
		}
	})
	site := serve(t, anyPort, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { board.Load().ServeHTTP(w, r) }))
	page := open(t, browser, site.URL)
	// They join in the reverse of the order in which a new controller numbers them.
	servers := []string{process.FreeAddress(t), process.FreeAddress(t)}
	slices.Sort(servers)
	slices.Reverse(servers)
	for i, name := range servers {
		s, err := server.Start(ctx, server.Options{Listen: name, Controller: address, Poll: cluster.Poll})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		page.await("#servers", fmt.Sprint(i+1, " ", name))
	}
	kv := cluster.Dial(t, address)
	require.NoError(t, kv.Move(ctx, servers[0], cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, kv.Put(ctx, "wasp", "1"))
	require.NoError(t, kv.Move(ctx, servers[1], cluster.Shards(t, "[N, Z]")...))
	page.await("#moves", "[N, Z] 1 → 2 frozen")

	page.do(chromedp.Navigate("about:blank")) // so that no survey sees the move while it is open
	require.NoError(t, controller.Close())
	start(nil)
	require.NoError(t, kv.Wait(ctx))
	page.do(chromedp.Navigate(site.URL))
	page.await("#moves", "[N, Z] 1 → 2 committed")
	page.await("#servers", "1 "+servers[0])
}

func testNewLeader(t *testing.T, browser context.Context) {
	addresses := []string{process.FreeAddress(t), process.FreeAddress(t), process.FreeAddress(t)}
	members := map[string]*process.Process{}
	var started []*process.Process
	for _, address := range addresses {
		started = append(started, process.Start(t, "shardcontroller", address, "--http=0", "--data-dir", t.TempDir(), "--members", strings.Join(addresses, ",")))
	}
	for _, p := range started {
		members[p.AwaitStdout(`HTTP on: (\S+)\n`)[1]] = p
	}
	leader := func() (url string) {
		cluster.Await(t, "a leader", func() bool {
			for url = range members {
				response, err := http.Get(url + "/dashboard/view")
				require.NoError(t, err)
				response.Body.Close()
				if response.StatusCode == http.StatusOK {
					return true
				}
			}
			return false
		})
		return url
	}
	first := leader()
	var page *tab
	for url := range members {
		if url != first && page == nil {
			page = open(t, browser, url)
		}
	}
	page.await("#trouble a", first)
	page.follow("#trouble a", first)
	page.eval(`import("/dashboard/siblings.js").then((module) => (window.siblings = module))`)
	cluster.Await(t, "the page to hear of both other members", func() bool {
		return page.eval(`window.siblings?.linksToOthers()[1]?.length`) == "2"
	})

	members[first].Kill()
	delete(members, first)
	page.await("#trouble", "Another member will take you to the leader")
	page.picture("leader-lost")
	second := leader()
	page.follow(fmt.Sprintf(`#trouble a:not([href^="%s"])`, second), second)
}

// follow clicks a link, and waits until the reader has come to the live page at origin.
func (p *tab) follow(selector, origin string) {
	p.t.Helper()
	p.eval(fmt.Sprintf("setTimeout(() => document.querySelector(%q).click())", selector))
	cluster.Await(p.t, "the page at "+origin, func() bool {
		// This fails while one page is giving way to the next.
		at, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](`document.querySelector("main:not([hidden])") ? location.origin : ""`))
		return err == nil && at == origin
	})
}

func testAdvice(t *testing.T, browser context.Context) {
	survey := withOutage()
	survey.Status.Warnings = slices.Repeat([]string{"a warning"}, 20)
	_, board := newScript(survey, dashboard.Options{})
	site := serve(t, anyPort, board)
	page := open(t, browser, site.URL)
	page.await("#notices", "more, which status at the client lists")
	require.NotContains(t, page.eval("document.documentElement.textContent"), "kvctl")
	response, err := http.Post(site.URL, "", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	refusal, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Contains(t, string(refusal), "at the client")
}

func testPausedAndNarrow(t *testing.T, browser context.Context) {
	survey := newSurvey(users(8), 1)
	groups := survey.Config.Groups
	survey.Status.Moves = []protocol.MoveStatus{{Move: protocol.OpenMove{ID: 7, From: groups[0], To: groups[1], Spans: []keyspace.Span{{Start: "USER:0015", End: "USER:0025"}}}}}
	_, board := newScript(survey, dashboard.Options{})
	page := open(t, browser, serve(t, anyPort, board).URL)
	page.await("#link", "Live")
	page.eval("getSelection().selectAllChildren(document.body)")
	page.await("#link", "Paused while text is selected")
	page.eval("getSelection().removeAllRanges()")
	page.await("#link", "Live")

	page.do(chromedp.EmulateViewport(360, 740))
	cluster.Await(t, "every cell to be in sight", func() bool {
		return page.eval(`[...document.querySelectorAll("tbody tr > *")].every((cell) => cell.getBoundingClientRect().right <= 360)`) == "true"
	})
	page.picture("narrow-tables")
}
