//go:build !race

package browser

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/balance/dashboard"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

func serve(t *testing.T, address string, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	site.Start()
	t.Cleanup(site.Close)
	return site
}

// startCluster returns a client of a real cluster, and its servers' names.
func startCluster(t *testing.T, options shardcontroller.Options, servers int, poll time.Duration) (*client.ShardKvClient, []string) {
	options.Listen = "0"
	controller, err := shardcontroller.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { controller.Close() })
	names := make([]string, servers)
	for i := range names {
		s, err := server.Start(cluster.Context(t), server.Options{Listen: "0", Controller: controller.Addr(), Poll: poll})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		names[i] = s.Addr()
	}
	return cluster.Dial(t, controller.Addr()), names
}

// A script stands in for a controller whose state would be slow to bring about.
type script struct {
	survey  atomic.Pointer[protocol.Survey]
	refusal atomic.Pointer[protocol.Refusal]
}

func newScript(survey *protocol.Survey, options dashboard.Options) (*script, *dashboard.Dashboard) {
	s, board := &script{}, dashboard.New(options)
	s.survey.Store(survey)
	board.Middleware(func(context.Context, protocol.Message) (protocol.Message, error) {
		if refusal := s.refusal.Load(); refusal != nil {
			return nil, refusal
		}
		return s.survey.Load(), nil
	})
	return s, board
}

// newSurvey deals the shards that start at starts to eight servers, in runs.
// Shard i has i requests a second.
func newSurvey(starts []string, run int) *protocol.Survey {
	const servers = 8
	survey := &protocol.Survey{Loads: make([]protocol.Load, servers)}
	survey.Status.Controller = newHealth("controller")
	for i := range servers {
		name := fmt.Sprint("server-", i+1)
		survey.Config.Groups = append(survey.Config.Groups, protocol.Group{Name: name})
		survey.Status.Servers = append(survey.Status.Servers, protocol.ServerStatus{Name: name, State: "up", Health: newHealth(name)})
	}
	for i, start := range starts {
		span, owner := keyspace.Span{Start: start}, i/run%servers
		if i+1 < len(starts) {
			span.End = starts[i+1]
		}
		survey.Config.Shards = append(survey.Config.Shards, protocol.GroupSpan{Span: span, Group: uint64(owner)})
		load := &survey.Loads[owner]
		load.Requests = append(load.Requests, protocol.LoadBucket{Start: start, Rate: uint64(i) * 1000})
	}
	survey.Config.Holdings = survey.Config.Shards
	return survey
}

func newHealth(group string) protocol.Health {
	return protocol.Health{Term: 2, Leader: group + ":2", Members: []protocol.MemberHealth{
		{Address: group + ":1", Up: true, Lag: 3}, {Address: group + ":2", Up: true}, {Address: group + ":3"},
	}}
}

// users returns the starts of n shards that share a prefix.
func users(n int) []string {
	starts := make([]string, n)
	for i := 1; i < n; i++ {
		starts[i] = fmt.Sprintf("USER:%03d5", i)
	}
	return starts
}
