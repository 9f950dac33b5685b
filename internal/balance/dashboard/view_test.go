package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/balance/balancer"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

func TestLoadFallsOnTheShardThatContainsIt(t *testing.T) {
	s := newStage(t, "a", "b")
	s.survey.Config.Shards = []protocol.GroupSpan{assign("A", "G", 0), assign("G", "M", 1), assign("T", "", 1)}
	s.survey.Config.Holdings = []protocol.GroupSpan{assign("A", "H", 0), assign("H", "M", 1)}
	s.survey.Marks.Pins = []protocol.Pin{{Span: keyspace.Span{Start: "H", End: "M"}}}
	s.survey.Loads = []protocol.Load{
		{Requests: []protocol.LoadBucket{{Start: "A", Rate: 1000}, {Start: "G", Rate: 2000}}},
		{Requests: []protocol.LoadBucket{{Start: "LZ", Rate: 500}}, Stored: []protocol.KeyBucket{{Start: "H", Keys: 7, Bytes: 70}}},
	}
	v := s.look()
	var columns []string
	for _, c := range v.Strip.Columns {
		columns = append(columns, fmt.Sprintf("%s owner=%s holder=%s %v pinned=%d", c.Span, c.Owners.Items[0].Name, c.Holder.Name, c.weight, c.Pinned))
	}
	require.Equal(t, []string{
		"[0, 9] owner= holder= {0 0 0} pinned=0",
		"[A, F] owner=a holder= {1 0 0} pinned=0",
		"[G, L] owner=b holder=a {2.5 7 70} pinned=1",
		"[M, S] owner= holder= {0 0 0} pinned=0",
		"[T, Z] owner=b holder= {0 0 0} pinned=0",
	}, columns)
	require.Equal(t, totals{Shards: 3, Servers: 2, Up: 2, Rate: 3.5, Busiest: 3}, v.Totals)

	strip := fetch[view](s, "/dashboard/view?first=99&count=3&columns=2", http.StatusOK).Strip
	require.Equal(t, window{First: 2, Count: 3}, strip.window, "a window past the end slides back")
	require.Equal(t, "[G, S]", strip.Columns[0].Span)
}

func TestViewIsBounded(t *testing.T) {
	servers := make([]string, common.MaxServers)
	for i := range servers {
		servers[i] = fmt.Sprintf("%0200d", i)
	}
	s := newStage(t, servers...)
	config, status := &s.survey.Config, &s.survey.Status
	start := ""
	for i := range common.MaxShards {
		end := fmt.Sprintf("USER:%06d", i)
		config.Shards, start = append(config.Shards, assign(start, end, i%len(servers))), end
	}
	config.Holdings = []protocol.GroupSpan{assign("", "USER:001000", 0)}
	status.Servers[4000].State = stateDown
	for range 1000 {
		status.Warnings = append(status.Warnings, strings.Repeat("w", 5000))
		status.Losses = append(status.Losses, protocol.Loss{Reason: status.Warnings[0]})
	}

	sent := s.get("/dashboard/view?columns=1000000").Body.Bytes()
	t.Log(len(sent), "bytes")
	require.Less(t, len(sent), 150_000)
	var v view
	require.NoError(t, json.Unmarshal(sent, &v))
	covered := 0
	for _, c := range v.Strip.Columns {
		require.Equal(t, covered, c.First)
		covered += c.Count
	}
	require.Equal(t, common.MaxShards+1, covered, "every shard, and the gap after the last")
	require.Equal(t, common.MaxServers-maxServers, v.Servers.Omitted)
	require.Equal(t, stateDown, v.Servers.Items[maxServers-1].State, "a server that is down is never left out for a quiet one")
}

func TestServersKeepTheirNumbers(t *testing.T) {
	groups := func(names ...string) (groups []protocol.Group) {
		for _, name := range names {
			groups = append(groups, protocol.Group{Name: name})
		}
		return groups
	}
	before := numbering{}.next(groups("b", "c", "d"))
	require.Equal(t, numbering{"b": 1, "a": 2, "d": 3, "e": 4}, before.next(groups("a", "b", "d", "e")))
}

func TestDecisions(t *testing.T) {
	s := newStage(t)
	require.Equal(t, "off", s.look().Balancer)
	s.options.Decisions = func() (decisions []balancer.Decision) {
		for i := range 100 {
			decisions = append(decisions, balancer.Decision{At: time.Unix(int64(i), 0), Text: fmt.Sprint("decision ", i)})
		}
		return decisions
	}
	v := s.look()
	require.Equal(t, "on", v.Balancer)
	require.Len(t, v.Decisions.Items, maxDecisions)
	require.Equal(t, "decision 99", v.Decisions.Items[0].Text)
	s.survey.Marks.Paused = true
	require.Equal(t, "paused", s.look().Balancer)
}

func TestFind(t *testing.T) {
	s := newStage(t, "a", "b")
	s.survey.Config.Shards = []protocol.GroupSpan{assign("", "C", 0), assign("C", "X", 1)}
	s.survey.Config.Holdings = []protocol.GroupSpan{assign("", "D", 0), assign("Y", "", 1)}
	a, b := badge{"a", 1}, badge{"b", 2}
	find := func(key string) finding {
		return fetch[finding](s, "/dashboard/find?key="+url.QueryEscape(key), http.StatusOK)
	}
	require.Equal(t, finding{Key: "abc", Span: "[0, B]", Owner: a, Holder: a}, find("abc"))
	require.Equal(t, finding{Key: "cat", Slot: 1, Span: "[C, W]", Owner: b, Holder: a}, find("cat"))
	require.Equal(t, finding{Key: "dog", Slot: 1, Span: "[C, W]", Owner: b}, find("dog"))
	require.Equal(t, finding{Key: `\xff\n`, Slot: 2, Span: "[X, Z]", Holder: b}, find(`"\xff\n"`))
	long := strings.Repeat("世", 1000)
	require.Equal(t, long[:30]+"…"+long[:33]+"!", find(long+"!").Key)

	s.survey.Config.Placement = keyspace.ByHash
	require.Equal(t, b, find("a").Owner, "its SHA-256 begins ca97")
	require.Equal(t, a, find("hello").Owner, "its SHA-256 begins 2cf2")
}

func TestAnOutageOffersForceOnlyWithACaution(t *testing.T) {
	s := newStage(t, "a", "b")
	s.survey.Config.Shards = []protocol.GroupSpan{assign("", "G", 0), assign("G", "", 1)}
	s.survey.Config.Holdings = s.survey.Config.Shards
	s.survey.Status.Servers[1].State = stateDown
	require.Equal(t, []string{
		"b is down. No call can reach [G, Z]: start it. It may only be cut off from the controller, so check that first. " +
			"Only if its data is gone for good, use leave b --force at the client.",
	}, s.look().Outages.Items)
}
