package client

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"shardkv/internal/protocol"
)

// This file routes the messages of transactions, which are addressed to keys.

// A destination is a server, and the config by which it was chosen.
type destination struct {
	server protocol.Group
	config uint64
}

// A sender makes one call about the keys at the given indexes.
type sender func(to destination, indexes []int) error

// sendToHolder calls send until the holder of the first key has answered. It is given all the keys that are there.
func (c *ShardKvClient) sendToHolder(ctx context.Context, keys []string, send sender) error {
	for {
		known, parts, err := c.group(ctx, keys, (&request{keys: keys}).indexes())
		if err == nil {
			err = c.sendGroup(ctx, known, parts[0], send)
		}
		if !errors.Is(err, errRegroup) {
			return err
		}
	}
}

// sendToHolders calls send until each key's holder has answered.
func (c *ShardKvClient) sendToHolders(ctx context.Context, keys []string, send sender) error {
	var sendSome func(indexes []int) error
	sendSome = func(indexes []int) error {
		known, parts, err := c.group(ctx, keys, indexes)
		if err != nil {
			return err
		}
		failures := make([]error, len(parts))
		sendPart := func(i int) {
			if failures[i] = c.sendGroup(ctx, known, parts[i], send); errors.Is(failures[i], errRegroup) {
				failures[i] = sendSome(parts[i].indexes)
			}
		}
		var sending sync.WaitGroup
		for i := 1; i < len(parts); i++ {
			sending.Go(func() { sendPart(i) })
		}
		sendPart(0)
		sending.Wait()
		return cmp.Or(failures...)
	}
	if len(keys) == 0 {
		return nil
	}
	return sendSome((&request{keys: keys}).indexes())
}

func (c *ShardKvClient) sendGroup(ctx context.Context, known *routes, p part, send sender) error {
	to := destination{*p.server, known.config.Version.Number}
	return c.retryUnlessMoved(ctx, known, p.server.Name, func() error { return send(to, p.indexes) })
}

// group is split by the client's config, or by the controller's if a key has no owner there.
func (c *ShardKvClient) group(ctx context.Context, keys []string, indexes []int) (*routes, []part, error) {
	if c.stale.Load() && c.stale.Swap(false) {
		c.learnNewer(ctx, c.routes.Load())
	}
	for refreshed := false; ; refreshed = true {
		known := c.routes.Load()
		parts, unowned := known.split(keys, indexes)
		if unowned == "" {
			return known, parts, nil
		}
		if refreshed {
			return nil, nil, known.noOwner(unowned)
		}
		if err := c.refreshUntilAnswered(ctx); err != nil {
			return nil, nil, err
		}
	}
}
