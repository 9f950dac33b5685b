package client

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

// A ShardKvClient talks to a cluster. It sends each key to its holder by a
// cached config, which it refreshes when that turns out to be old.
type ShardKvClient struct {
	commands
	pool          *rpc.Pool
	controller    protocol.Group
	askController rpc.Handler
	routes        atomic.Pointer[routes]
	stale         atomic.Bool // The client has reason to think that routes is old.
	refreshes     *trigger.Trigger
	lastQuery     atomic.Pointer[queryResult]
	stop          context.CancelFunc
	running       sync.WaitGroup
	extras        extras // see options.go
}

// Dial connects to the controller at an address, or a comma-separated list of
// them. It fails at once if nothing listens there.
func Dial(ctx context.Context, controller string, options ...Option) (*ShardKvClient, error) {
	members, err := rpc.ParseAddresses(controller)
	if err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	c := newShardKvClient(options)
	c.controller.Members = members
	c.askController = func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		return c.pool.Call(ctx, c.controller, request)
	}
	if err := c.firstRefresh(ctx); err != nil {
		c.pool.Close()
		return nil, err
	}
	c.start()
	return c, nil
}

func newShardKvClient(options []Option) *ShardKvClient {
	c := &ShardKvClient{pool: newPool(options), refreshes: trigger.New()}
	c.transport = c
	c.routes.Store(&routes{&protocol.Config{}})
	return c
}

func (c *ShardKvClient) start() {
	life, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.startExtras(life)
	c.running.Go(func() { c.refreshes.Serve(life, nil, c.refresh) })
}

// Close fails the calls under way, and drops every connection.
func (c *ShardKvClient) Close() error {
	c.extras.close()
	c.releaseLargeRecords()
	c.pool.Close()
	c.stop()
	c.running.Wait()
	c.refreshes.Fail(rpc.ErrClosed)
	return nil
}

// refreshWait is how long a retry waits for the controller. Ranges that are not
// moving must go on working while the controller is away.
const refreshWait = 250 * time.Millisecond

// learnNewer reports whether the client now has a config other than old.
func (c *ShardKvClient) learnNewer(ctx context.Context, old *routes) bool {
	if c.routes.Load() == old {
		ctx, cancel := context.WithTimeout(ctx, refreshWait)
		defer cancel()
		_ = c.refreshes.Await(ctx)
	}
	return c.routes.Load() != old
}

// refresh asks the controller once for a newer config.
func (c *ShardKvClient) refresh(ctx context.Context) error {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	old := c.routes.Load()
	reply, err := c.askController(ctx, &protocol.Query{Have: old.config.Version})
	if config, changed := reply.(*protocol.Config); changed && old.givesWayTo(config) {
		c.useConfig(config)
	}
	return err
}

// useConfig routes by config from now on, and calls only its cluster's processes.
func (c *ShardKvClient) useConfig(config *protocol.Config) {
	tie := rpc.Tie{Cluster: config.Version.Cluster, Upgraded: config.ClusterVersion > protocol.Version1}
	tie.Witnesses = slices.Clone(c.controller.Members)
	for _, server := range config.Groups[:min(len(config.Groups), witnessServers)] {
		tie.Witnesses = append(tie.Witnesses, server.Members...)
	}
	if len(c.controller.Members) == 1 && !config.Durable {
		// A controller in memory begins a new cluster each time that it starts, and the
		// old one can never come back. So the client goes with that address.
		tie.Restarted = func(address string, _ rpc.Peer) bool { return address == c.controller.Members[0] }
	}
	c.pool.Tie(tie)
	c.routes.Store(&routes{config})
}

// witnessServers is how many servers are asked, beside the controller, before a
// process is trusted that cannot show that it is ours.
const witnessServers = 2

// givesWayTo reports whether config should replace r. Within a cluster a client
// never goes back. It follows a controller that has started a new cluster only
// once that has data, since the old servers still serve what they hold.
func (r *routes) givesWayTo(config *protocol.Config) bool {
	if config.Version.Cluster == r.config.Version.Cluster {
		return config.Version.Number > r.config.Version.Number
	}
	isEmpty := len(r.config.Shards)+len(r.config.Holdings) == 0
	return !r.config.Durable && (len(config.Holdings) > 0 || isEmpty)
}

func (c *ShardKvClient) refreshUntilAnswered(ctx context.Context) error {
	return c.retryAtController(ctx, func() error { return c.refreshes.Await(ctx) })
}

// firstRefresh waits only for a controller that is there but not yet ready.
func (c *ShardKvClient) firstRefresh(ctx context.Context) error {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	isFinal := func(err error) bool {
		starting := protocol.Refused(err, protocol.Busy) || protocol.Refused(err, protocol.NotLeader)
		// One member's broken connection says nothing about the others.
		interrupted := len(c.controller.Members) > 1 && rpc.MayHaveApplied(err)
		return !starting && !interrupted
	}
	err := rpc.Retry(ctx, isFinal, func() error { return c.refresh(ctx) })
	if err == nil || isInvalid(err) {
		return err
	}
	return unavailable(ctx, c.controllerName(), err)
}

func (c *ShardKvClient) retryAtController(ctx context.Context, call func() error) error {
	isRolledBack := func(err error) bool { return protocol.Refused(err, protocol.RolledBack) }
	return retry(ctx, c.controllerName(), isRolledBack, call)
}

func (c *ShardKvClient) controllerName() string {
	return "the controller at " + strings.Join(c.controller.Members, ",")
}
