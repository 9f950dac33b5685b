package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/address"
	"shardkv/internal/link"
	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// refreshWait is how long a retry waits for the controller. Settled ranges must
// go on working while it is away.
const refreshWait = 250 * time.Millisecond

// A ShardKvClient talks to a cluster. It sends each key to its holder by a
// cached configuration, which it refreshes when that turns out to be old.
type ShardKvClient struct {
	commands
	pool          *link.Pool
	controller    protocol.Group
	askController link.Handler
	routes        atomic.Pointer[routes]
	stale         atomic.Bool // the client has reason to think routes old
	refreshes     *trigger.Trigger
	stop          context.CancelFunc
	running       sync.WaitGroup
}

// Dial connects to the controller at an address, or a comma-separated list of
// them. It fails at once if nothing listens there.
func Dial(ctx context.Context, controller string, options ...Option) (*ShardKvClient, error) {
	members, err := address.List(controller)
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
	c := &ShardKvClient{pool: link.NewPool(settle(options).network), refreshes: trigger.New()}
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
	c.refreshes.Fail(link.ErrClosed)
	return nil
}

// route delivers each key of r to whoever holds it. When the configuration turns
// out to be old, it regroups the keys that are still unanswered.
func (c *ShardKvClient) route(ctx context.Context, r *request) error {
	if c.stale.Load() && c.stale.Swap(false) {
		c.learnNewer(ctx, c.routes.Load())
	}
	for pending, fresh := r.indexes(), false; len(pending) > 0; {
		known := c.routes.Load()
		batches, unowned := known.split(r.keys, pending)
		var err error
		switch {
		case unowned == "":
			pending, err = c.sendAll(ctx, r, known, batches)
			fresh = false
		case fresh:
			err = known.noOwner(unowned)
		default:
			fresh, err = true, c.refreshUntilAnswered(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errRegroup = errors.New("the configuration has changed")

// sendAll gives every batch its own goroutine and its own retries, so a slow
// server delays no other. It returns the keys that must be regrouped.
func (c *ShardKvClient) sendAll(ctx context.Context, r *request, known *routes, batches []batch) (pending []int, err error) {
	if len(batches) == 1 {
		if err = c.sendBatch(ctx, r, known, batches[0], false); errors.Is(err, errRegroup) {
			return batches[0].indexes, nil
		}
		return nil, err
	}
	failures := make([]error, len(batches))
	round, endRound := context.WithCancel(ctx)
	defer endRound()
	send := func(i int) {
		if failures[i] = c.sendBatch(round, r, known, batches[i], true); errors.Is(failures[i], errRegroup) {
			endRound() // The ticket makes it safe to send the others again.
		}
	}
	var sending sync.WaitGroup
	for i := 1; i < len(batches); i++ {
		sending.Go(func() { send(i) })
	}
	send(0)
	sending.Wait()
	for i, failure := range failures {
		if errors.Is(failure, errRegroup) || errors.Is(failure, context.Canceled) && ctx.Err() == nil {
			pending = append(pending, batches[i].indexes...)
		} else if failure != nil {
			return nil, failure
		}
	}
	slices.Sort(pending)
	return pending, nil
}

// sendBatch retries one server until it answers or the configuration changes.
func (c *ShardKvClient) sendBatch(ctx context.Context, r *request, known *routes, b batch, split bool) error {
	var tries retries
	for {
		err := r.send(ctx, c.pool, *b.server, known.config.Version.Number, split, b.indexes)
		if err == nil {
			return nil
		}
		if err := tries.hopeless(ctx, b.server.Name, err); err != nil {
			return err
		}
		if c.learnNewer(ctx, known) {
			return errRegroup
		}
		// If the controller is away, the old grouping is the best that there is.
		split = split && !protocol.Refused(err, protocol.Stale)
		_ = tries.Wait(ctx)
	}
}

// learnNewer reports whether the client now has a configuration other than old.
func (c *ShardKvClient) learnNewer(ctx context.Context, old *routes) bool {
	if c.routes.Load() == old {
		ctx, cancel := context.WithTimeout(ctx, refreshWait)
		defer cancel()
		_ = c.refreshes.Await(ctx)
	}
	return c.routes.Load() != old
}

// refresh asks the controller once for a newer configuration.
func (c *ShardKvClient) refresh(ctx context.Context) error {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	old := c.routes.Load()
	reply, err := c.askController(ctx, &protocol.Query{Have: old.config.Version})
	if config, changed := reply.(*protocol.Config); changed && old.givesWayTo(config) {
		c.routes.Store(newRoutes(config))
	}
	return err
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
		interrupted := len(c.controller.Members) > 1 && link.MayHaveApplied(err)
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
		if err == nil || protocol.Refused(err, protocol.Rewound) {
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
