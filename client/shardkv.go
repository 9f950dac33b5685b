package client

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

// A ShardKvClient talks to a cluster. It sends each key to its holder by a
// cached configuration, which it refreshes when that turns out to be old.
type ShardKvClient struct {
	commands
	pool          *rpc.Pool
	controller    protocol.Group
	askController rpc.Handler
	routes        atomic.Pointer[routes]
	stale         atomic.Bool // the client has reason to think routes old
	refreshes     *trigger.Trigger
	stop          context.CancelFunc
	running       sync.WaitGroup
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
	c := &ShardKvClient{pool: rpc.NewPool(settle(options).network), refreshes: trigger.New()}
	c.deliver, c.scanStep = c.route, c.scanHolder
	c.routes.Store(newRoutes(&protocol.Config{}))
	return c
}

func (c *ShardKvClient) start() {
	life, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.refreshes.Serve(life, nil, c.refresh) })
}

// Close fails the calls under way, and drops every connection.
func (c *ShardKvClient) Close() error {
	c.pool.Close()
	c.stop()
	c.running.Wait()
	c.refreshes.Fail(rpc.ErrClosed)
	return nil
}

func (c *ShardKvClient) refreshUntilAnswered(ctx context.Context) error {
	return c.insist(ctx, func() error { return c.refreshes.Await(ctx) })
}

// firstRefresh waits only for a controller that is there but not yet ready.
func (c *ShardKvClient) firstRefresh(ctx context.Context) error {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	var tries retries
	for {
		err := c.refresh(ctx)
		if err == nil || protocol.Refused(err, protocol.Invalid) {
			return err
		}
		ready := !protocol.Refused(err, protocol.Busy) && !protocol.Refused(err, protocol.NotLeader)
		// One member's broken connection says nothing about the others.
		interrupted := len(c.controller.Members) > 1 && rpc.MayHaveApplied(err)
		if ready && !interrupted || tries.Wait(ctx) != nil {
			return unavailable(ctx, c.controllerName(), err)
		}
	}
}

// insist repeats a call to the controller until it is answered.
func (c *ShardKvClient) insist(ctx context.Context, call func() error) error {
	var tries retries
	for {
		err := call()
		if err == nil || protocol.Refused(err, protocol.RolledBack) {
			return err
		}
		if err := tries.hopeless(ctx, c.controllerName(), err); err != nil {
			return err
		}
		_ = tries.Wait(ctx)
	}
}

func (c *ShardKvClient) controllerName() string {
	return "the controller at " + strings.Join(c.controller.Members, ",")
}
