package client

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"shardkv/internal/protocol"
)

// This file takes each key of a call to the server that holds it.

// route delivers each key of r to whoever holds it. When the config turns out to
// be old, it groups the keys that are still unanswered again, by the newer one.
func (c *ShardKvClient) route(ctx context.Context, r *request) error {
	if c.stale.Load() && c.stale.Swap(false) {
		c.learnNewer(ctx, c.routes.Load())
	}
	pending := r.indexes()
	justRefreshed := false
	for len(pending) > 0 {
		known := c.routes.Load()
		parts, unowned := known.split(r.keys, pending)
		if unowned != "" {
			// The key may have been given an owner since we last asked.
			if justRefreshed {
				return known.noOwner(unowned)
			}
			if err := c.refreshUntilAnswered(ctx); err != nil {
				return err
			}
			justRefreshed = true
			continue
		}
		var err error
		if pending, err = c.sendAll(ctx, r, known, parts); err != nil {
			return err
		}
		justRefreshed = false
	}
	return nil
}

var errRegroup = errors.New("the configuration has changed")

// sendAll gives every part its own goroutine and its own retries, so a slow
// server delays no other. It returns the keys that must be grouped again.
func (c *ShardKvClient) sendAll(ctx context.Context, r *request, known *routes, parts []part) (pending []int, err error) {
	if len(parts) == 1 {
		err = c.sendPart(ctx, r, known, parts[0], false)
		if errors.Is(err, errRegroup) {
			return parts[0].indexes, nil
		}
		return nil, err
	}

	failures := make([]error, len(parts))
	round, endRound := context.WithCancel(ctx)
	defer endRound()
	send := func(i int) {
		failures[i] = c.sendPart(round, r, known, parts[i], true)
		if errors.Is(failures[i], errRegroup) {
			endRound() // The request ID makes it safe to send the other parts again.
		}
	}
	var sending sync.WaitGroup
	for i := 1; i < len(parts); i++ {
		sending.Go(func() {
			growStack()
			send(i)
		})
	}
	send(0)
	sending.Wait()

	for i, failure := range failures {
		cutShort := errors.Is(failure, context.Canceled) && ctx.Err() == nil
		if errors.Is(failure, errRegroup) || cutShort {
			pending = append(pending, parts[i].indexes...)
		} else if failure != nil {
			return nil, failure
		}
	}
	slices.Sort(pending)
	return pending, nil
}

// growStack makes a new goroutine's stack large enough for a call. Go grows a
// stack by copying it, which is quick now, and slow in the depths of the call.
//
//go:noinline
func growStack() {
	var frame [6 << 10]byte
	runtime.KeepAlive(&frame)
}

// sendPart sends one server its keys.
func (c *ShardKvClient) sendPart(ctx context.Context, r *request, known *routes, p part, split bool) error {
	return c.retryUnlessMoved(ctx, known, p.server.Name, func() error {
		err := r.send(ctx, c.pool, *p.server, known.config.Version.Number, split, p.indexes)
		if protocol.Refused(err, protocol.Stale) {
			// There is another attempt only if the controller is away. The old grouping
			// is then the best that there is.
			split = false
		}
		return err
	})
}

// retryUnlessMoved repeats a call to a server until it is answered. After each
// failure it asks for a newer config, since the keys may have moved. If there is
// one, it returns errRegroup.
func (c *ShardKvClient) retryUnlessMoved(ctx context.Context, known *routes, server string, call func() error) error {
	isRegroup := func(err error) bool { return errors.Is(err, errRegroup) }
	return retry(ctx, server, isRegroup, func() error {
		err := call()
		// Even a failure that will last, such as a full disk, may be that of a server
		// that no longer has the keys.
		mayHaveMoved := err != nil && !isInvalid(err) && ctx.Err() == nil
		if mayHaveMoved && c.learnNewer(ctx, known) {
			return errRegroup
		}
		return err
	})
}

// routes is the client's copy of the config. It never changes.
type routes struct{ config *protocol.Config }

func (r *routes) serverOf(key string) (server *protocol.Group, found bool) {
	return r.config.ServerOf(key)
}

// A part is the keys of a request that go to one server.
type part struct {
	server  *protocol.Group
	indexes []int
}

// split groups the keys at the given indexes by server, keeping their order.
// If a key has no server, it returns that key instead.
func (r *routes) split(keys []string, indexes []int) (parts []part, unowned string) {
	if len(indexes) == 1 { // the common case, which needs no sorting out
		if server, ok := r.serverOf(keys[indexes[0]]); ok {
			return []part{{server, indexes}}, ""
		}
	}
	places := map[*protocol.Group]int{}
	for _, index := range indexes {
		server, ok := r.serverOf(keys[index])
		if !ok {
			return nil, keys[index]
		}
		place, known := places[server]
		if !known {
			place = len(parts)
			places[server] = place
			parts = append(parts, part{server, make([]int, 0, 2*len(indexes)/len(r.config.Groups))})
		}
		parts[place].indexes = append(parts[place].indexes, index)
	}
	return parts, ""
}

// Locate names the server that a call on key would try first, or returns "" if
// the client knows of none. It asks nobody, so the answer may be out of date. It
// is for gathering keys into batches that each depend on one server.
func (c *ShardKvClient) Locate(key string) string {
	if server, ok := c.routes.Load().serverOf(key); ok {
		return server.Name
	}
	return ""
}
