package client

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// Count returns the number of keys in the cluster. Each range is counted once,
// whatever is moving, but the servers are not all asked in the same instant.
func (c *ShardKvClient) Count(ctx context.Context) (int, error) {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	var total int
	err := retry(ctx, "a server", isInvalid, func() (err error) {
		c.learnNewer(ctx, c.routes.Load())
		total, err = c.countOnce(ctx, c.routes.Load())
		return err
	})
	if err != nil {
		return 0, err
	}
	return total, nil
}

func (c *ShardKvClient) countOnce(ctx context.Context, known *routes) (int, error) {
	var total atomic.Uint64
	counting, ctx := errgroup.WithContext(ctx)
	for server, spans := range known.holdings() {
		counting.Go(func() error {
			counted, err := protocol.Expect[*protocol.Counted](c.pool.Call(ctx, *server, &protocol.Count{Config: known.config.Version.Number, Spans: spans}))
			if err != nil {
				return fmt.Errorf("%s: %w", server.Name, err)
			}
			total.Add(counted.Keys)
			return nil
		})
	}
	err := counting.Wait()
	return int(total.Load()), err
}

// holdings returns where there may be keys, by server.
func (r *routes) holdings() map[*protocol.Group][]keyspace.Span {
	held := map[*protocol.Group][]keyspace.Span{}
	for _, a := range r.config.Holdings {
		server := &r.config.Groups[a.Group]
		held[server] = keyspace.Extend(held[server], a.Span)
	}
	return held
}
