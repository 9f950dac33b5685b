// Package cluster runs a controller, servers and clients inside a test's own
// process, on free loopback ports. They log to the test's output, and stop
// when the test ends.
package cluster

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/server"
	"shardkv/shardcontroller"
)

const (
	// Timeout bounds every wait. Only a test that is about to fail uses it up.
	Timeout = 30 * time.Second
	// Poll is how often servers poll, and a good interval for checking a condition.
	Poll = 20 * time.Millisecond
)

// A Cluster is a controller and a client of it. Servers are added one by one.
type Cluster struct {
	Controller *shardcontroller.Controller
	Client     *client.ShardKvClient

	t testing.TB
}

// Start starts a cluster with no servers.
func Start(t testing.TB) *Cluster {
	t.Helper()
	controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "0", Logger: newLogger(t, "controller")})
	require.NoError(t, err)
	t.Cleanup(func() { controller.Close() })
	return &Cluster{Controller: controller, Client: Dial(t, controller.Addr()), t: t}
}

// AddServer starts a server with no shards, and returns once it has joined.
// Each of the adjustments may change its options first.
func (c *Cluster) AddServer(adjustments ...func(*server.Options)) *server.Server {
	c.t.Helper()
	options := server.Options{Listen: "0", Controller: c.Controller.Addr(), Poll: Poll, Logger: newLogger(c.t, "server")}
	for _, adjust := range adjustments {
		adjust(&options)
	}
	s, err := server.Start(Context(c.t), options)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { s.Close() })
	return s
}

// Move gives a server shards written as "[0, K], [Y, Z]". It does not wait for their keys.
func (c *Cluster) Move(server, shards string) {
	c.t.Helper()
	require.NoError(c.t, c.Client.Move(c.t.Context(), server, Shards(c.t, shards)...))
}

// Wait returns once every key is at its owner.
func (c *Cluster) Wait() {
	c.t.Helper()
	require.NoError(c.t, c.Client.Wait(Context(c.t)))
}

// Config returns the controller's current configuration.
func (c *Cluster) Config() common.Config {
	c.t.Helper()
	config, err := c.Client.Query(c.t.Context())
	require.NoError(c.t, err)
	return config
}

// Shards parses text such as "[0, K], [Y, Z]".
func Shards(t testing.TB, text string) []common.Shard {
	t.Helper()
	shards, err := common.ParseShards(text)
	require.NoError(t, err)
	return shards
}

// Context returns a context that ends with the test, or after Timeout.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

func newLogger(t testing.TB, role string) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), nil)).With("role", role)
}
