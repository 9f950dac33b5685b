// Package router tests the router from outside: its routes in this process, and
// whole deployments as real programs.
package router

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/internal/gateway/router"
	"shardkv/server"
	"shardkv/tests/harness/cluster"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A fixture is a router in front of one server, all in this process.
type fixture struct {
	caller
	cluster *cluster.Cluster
	server  *server.Server
	router  *router.Router
}

// start takes the router's timeout, or zero for its default.
func start(t *testing.T, timeout time.Duration) *fixture {
	f := &fixture{cluster: cluster.Start(t)}
	f.server = f.cluster.AddServer()
	f.cluster.Move(f.server.Addr(), "[0, Z]")
	f.cluster.Wait()
	var err error
	f.router, err = router.Start(router.Options{Listen: "0", Client: f.cluster.Client, Timeout: timeout})
	require.NoError(t, err)
	t.Cleanup(func() { f.router.Close() })
	f.caller = newCaller(t, f.router.Addr())
	return f
}

// A caller makes HTTP requests to one router, and follows no redirect.
type caller struct {
	t         *testing.T
	addr      string
	transport *http.Transport
}

func newCaller(t *testing.T, addr string) caller {
	c := caller{t, addr, &http.Transport{MaxIdleConnsPerHost: 16}}
	t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) tag() string { return r.header.Get("ETag") }

// try may be called on any goroutine. Headers are written "Name: value".
func (c caller) try(method, path string, body io.Reader, headers ...string) (reply, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), cluster.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.addr+path, body)
	if err != nil {
		return reply{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(content)}, err
}

// expect makes a request that must get the status.
func (c caller) expect(status int, method, path, body string, headers ...string) reply {
	c.t.Helper()
	r, err := c.try(method, path, strings.NewReader(body), headers...)
	require.NoError(c.t, err)
	require.Equal(c.t, status, r.status, "%s %.80s %.200q: %.200s", method, path, headers, r.body)
	if status >= 400 && method != "HEAD" {
		p := r.problem(c.t)
		require.Equal(c.t, status, p.Status)
		require.NotEmpty(c.t, p.Detail)
	}
	return r
}

type problem struct {
	Type, Detail string
	Status       int
}

func (r reply) problem(t *testing.T) (p problem) {
	t.Helper()
	require.Equal(t, "application/problem+json", r.header.Get("Content-Type"))
	require.NoError(t, json.Unmarshal([]byte(r.body), &p))
	return p
}

type shard struct{ Name, Leader string }

type health struct {
	Status, Detail string
	Shards         []shard
}

func (c caller) health() (h health) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.expect(200, "GET", "/healthz", "").body), &h))
	return h
}
