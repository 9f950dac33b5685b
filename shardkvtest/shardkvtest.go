// Package shardkvtest starts a cluster for a test, as net/http/httptest starts
// a web server. The controller, the servers and a router run in the test's own
// process, on free loopback ports, and keep everything in memory.
package shardkvtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ctl/up"
	"shardkv/internal/gateway/router"
)

const (
	defaultServers = 3
	// startTimeout is far more than a start takes, unless something is wrong.
	startTimeout = time.Minute
)

// Options describe a cluster. The zero Options give three servers, with the
// keyspace split evenly among them.
type Options struct {
	Servers   int          // 3 by default
	Placement string       // "range", the default, or "hash"
	Logger    *slog.Logger // silent by default
}

// A Cluster is a running controller, its servers and a router.
type Cluster struct {
	Client *client.ShardKvClient // connected, and closed with the cluster

	Controller string   // the address for client.Dial
	Servers    []string // their addresses, which are also their names in Move and Leave
	URL        string   // of the router's HTTP API, as http://HOST:PORT
	RedisAddr  string   // where the router speaks the Redis protocol, as HOST:PORT; FLUSHALL is allowed

	parts   []io.Closer // in the order in which they started
	closing sync.Once
}

// Start returns a cluster that serves every key, and closes it when the test
// ends. If the cluster cannot start, the test fails at once.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

// New is Start for code that has no testing.TB, such as TestMain or an example.
// The caller must Close the cluster.
func New(options Options) (*Cluster, error) {
	cluster := &Cluster{}
	if err := cluster.start(options); err != nil {
		cluster.Close()
		return nil, fmt.Errorf("shardkvtest: cannot start a cluster: %w", err)
	}
	return cluster, nil
}

func (c *Cluster) start(options Options) error {
	if options.Servers < 0 || options.Servers > common.MaxServers {
		return fmt.Errorf("a cluster has from 1 to %d servers, not %d", common.MaxServers, options.Servers)
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()

	members, err := up.Start(ctx, up.Options{
		Servers:  cmp.Or(options.Servers, defaultServers),
		Replicas: 1,
		Settings: up.Settings{Placement: options.Placement},
		Logger:   options.Logger,
	})
	if err != nil {
		return err
	}
	c.parts = append(c.parts, members)
	c.Controller = members.Controller()
	for _, server := range members.Servers() {
		c.Servers = append(c.Servers, server.Members[0])
	}

	c.Client, err = client.Dial(ctx, c.Controller)
	if err != nil {
		return err
	}
	c.parts = append(c.parts, c.Client)

	// The router has a client of its own, so it still works if the test closes Client.
	routerClient, err := client.Dial(ctx, c.Controller)
	if err != nil {
		return err
	}
	c.parts = append(c.parts, routerClient)
	gateway, err := router.Start(router.Options{Listen: "0", Resp: "0", AllowFlush: true, Client: routerClient, Logger: options.Logger})
	if err != nil {
		return err
	}
	c.parts = append(c.parts, gateway)
	c.URL = "http://" + gateway.Addr()
	c.RedisAddr = gateway.RespAddr()
	return nil
}

// Close stops everything, and returns when it has stopped. A second call does nothing.
func (c *Cluster) Close() {
	c.closing.Do(func() {
		// Callers stop before what they call. Nothing is on disk, so no error matters.
		for _, part := range slices.Backward(c.parts) {
			part.Close()
		}
	})
}
