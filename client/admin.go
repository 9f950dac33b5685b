package client

import (
	"context"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Query returns the controller's current configuration.
func (c *ShardKvClient) Query(ctx context.Context) (common.Config, error) {
	config, err := ask[*protocol.Config](ctx, c, &protocol.Query{})
	if err != nil {
		return common.Config{}, err
	}
	if last := c.lastQuery.Load(); last != nil && last.config == config {
		return last.public, nil
	}
	public, err := publicConfig(config)
	if err == nil {
		c.lastQuery.Store(&queryResult{config, public})
	}
	return public, err
}

// A queryResult saves converting a config again that has not changed.
type queryResult struct {
	config *protocol.Config
	public common.Config
}

// Join adds a server, which owns nothing unless a hash ring gives it a share.
// It fails if the server is a member.
func (c *ShardKvClient) Join(ctx context.Context, server string) error {
	return c.change(ctx, func(id protocol.RequestID) protocol.Message { return &protocol.Join{RequestID: id, Server: server} })
}

// Leave removes a server, and gives its shards to the first remaining server
// in byte order. Their keys follow; Wait waits for that.
func (c *ShardKvClient) Leave(ctx context.Context, server string) error {
	return c.change(ctx, func(id protocol.RequestID) protocol.Message { return &protocol.Leave{RequestID: id, Server: server} })
}

// ForceLeave removes a server that has stopped for good, and gives up the keys
// that it holds. It is refused while the server still polls.
func (c *ShardKvClient) ForceLeave(ctx context.Context, server string) error {
	return c.change(ctx, func(id protocol.RequestID) protocol.Message {
		return &protocol.Leave{RequestID: id, Server: server, Force: true}
	})
}

// Move makes server the owner of the shards, which may not overlap. Their keys
// follow, and can be used throughout.
func (c *ShardKvClient) Move(ctx context.Context, server string, shards ...common.Shard) error {
	if len(shards) > common.MaxShards {
		return protocol.Refuse(protocol.Invalid, "%d shards are over the limit of %d; move wider ranges", len(shards), common.MaxShards)
	}
	spans := make([]keyspace.Span, len(shards))
	for i, shard := range shards {
		spans[i].Start, spans[i].End = shard.Bounds()
	}
	return c.change(ctx, func(id protocol.RequestID) protocol.Message {
		return &protocol.Move{RequestID: id, Server: server, Spans: spans}
	})
}

// Balance gives common.SplitInto(n) to the n servers, in byte order.
func (c *ShardKvClient) Balance(ctx context.Context) error {
	return c.change(ctx, func(id protocol.RequestID) protocol.Message { return &protocol.Balance{RequestID: id} })
}

// change makes a change to the configuration, once.
func (c *ShardKvClient) change(ctx context.Context, command func(protocol.RequestID) protocol.Message) error {
	ctx, cancel := c.withRetryLimit(ctx)
	defer cancel()
	requestID := c.requestIDs.take()
	defer c.requestIDs.giveBack(requestID)
	mayHaveApplied := false
	err := c.retryAtController(ctx, func() error {
		_, err := protocol.Expect[*protocol.Changed](c.askController(ctx, command(requestID)))
		if err != nil && rpc.MayHaveApplied(err) {
			mayHaveApplied = true
		}
		return err
	})
	if err == nil || isInvalid(err) {
		c.stale.Store(true)
		return err
	}
	return explain(err, mayHaveApplied)
}

// ask puts a question that changes nothing to the controller.
func ask[R protocol.Message](ctx context.Context, c *ShardKvClient, question protocol.Message) (answer R, err error) {
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	err = c.retryAtController(ctx, func() error {
		answer, err = protocol.Expect[R](c.askController(ctx, question))
		return err
	})
	return answer, err
}

// publicConfig returns who owns what, which is all that Query shows.
func publicConfig(config *protocol.Config) (common.Config, error) {
	shards := map[string][]common.Shard{}
	for i, group := range config.Groups {
		if uint64(i) < config.Joined {
			shards[group.Name] = nil
		}
	}
	for _, a := range config.Shards {
		shard, err := common.ShardBetween(a.Span.Start, a.Span.End)
		if err != nil {
			return common.Config{}, err
		}
		owner := config.Groups[a.Group].Name
		shards[owner] = append(shards[owner], shard)
	}
	if config.Placement == keyspace.ByHash {
		return common.NewHashConfig(config.Version.Number, shards)
	}
	return common.NewConfig(config.Version.Number, shards)
}
