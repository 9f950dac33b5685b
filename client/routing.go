package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

// refreshWait is how long a retry waits for the controller. Settled ranges must
// go on working while it is away.
const refreshWait = 250 * time.Millisecond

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
