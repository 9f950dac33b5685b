// Package members lets servers and clients find a controller whose members change.
// Each keeps a question open at the controller's leader, which answers it when the
// list changes. So a caller has the new addresses before it needs them.
package members

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const (
	// The pause after a failure begins short, since changes of members come in quick runs.
	firstPause   = 5 * time.Millisecond
	longestPause = 250 * time.Millisecond
	// refusalPause follows a refusal that will not end soon.
	refusalPause = 2 * time.Second
)

// A Controller is where to find the controller. It keeps the addresses that the user
// gave beside those that it has learned, since either list may be the one that works:
// the user may reach the members through a tunnel, or know of a change that we missed.
type Controller struct {
	given []string

	mu        sync.Mutex
	learned   []string
	usesGiven bool // although it has learned others
}

// NewController returns a Controller that begins with the given addresses.
func NewController(given []string) *Controller { return &Controller{given: given} }

// Group returns the addresses to call now.
func (c *Controller) Group() protocol.Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.learned == nil || c.usesGiven {
		return protocol.Group{Members: c.given}
	}
	return protocol.Group{Members: c.learned}
}

// Known returns both lists as one, with the learned addresses first. It is for a
// caller that dials once, and so cannot find out which list works.
func (c *Controller) Known() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := slices.Clone(c.learned)
	for _, address := range c.given {
		if !slices.Contains(known, address) {
			known = append(known, address)
		}
	}
	return known
}

func (c *Controller) learn(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(addresses, slices.Sorted(slices.Values(c.given))) {
		addresses = c.given // The same order keeps the pool's subscription.
	}
	if !slices.Equal(addresses, c.learned) {
		c.learned, c.usesGiven = addresses, false
	}
}

// Call makes one call. If that finds no controller, the next call uses the other list.
func (c *Controller) Call(ctx context.Context, pool *rpc.Pool, request protocol.Message) (protocol.Message, error) {
	group := c.Group()
	reply, err := pool.Call(ctx, group, request)
	// A controller that finds fault with the request has been reached, so the list works.
	if err == nil || protocol.Refused(err, protocol.Invalid) {
		return reply, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(group.Members, c.given) {
		c.usesGiven = false
	} else if errors.Is(err, net.ErrNotSent) || protocol.Refused(err, protocol.WrongCluster) {
		c.usesGiven = true
	}
	return nil, err
}

// Follow learns each new list until ctx ends. It is for a client, whose pool calls
// no other cluster.
func (c *Controller) Follow(ctx context.Context, pool *rpc.Pool) {
	watch := func(ctx context.Context, seen []string) (*protocol.MemberList, error) {
		list, err := protocol.Expect[*protocol.MemberList](c.Call(ctx, pool, &protocol.WatchMembers{Seen: seen}))
		if !protocol.Refused(err, protocol.Invalid) || rpc.Sleep(ctx, refusalPause) != nil {
			return list, err
		}
		// The controller is of the first release. Its status has the members too,
		// but has to be asked for again and again.
		status, err := protocol.Expect[*protocol.Status](c.Call(ctx, pool, &protocol.QueryStatus{}))
		if err != nil {
			return nil, err
		}
		return &protocol.MemberList{Addresses: status.Controller.Addresses()}, nil
	}
	c.follow(ctx, pool, watch, func(*protocol.MemberList) error { return nil })
}

// A watcher returns the list of members, if possible only once that differs from seen.
type watcher func(ctx context.Context, seen []string) (*protocol.MemberList, error)

// follow learns each new list until ctx ends. It gives each to remember, again and again if that fails.
func (c *Controller) follow(ctx context.Context, pool *rpc.Pool, watch watcher, remember func(*protocol.MemberList) error) {
	var seen []string
	pause := firstPause
	for ctx.Err() == nil && !c.isInMemory(ctx, pool) {
		list, err := watch(ctx, seen)
		if err == nil && c.isNews(list.Addresses) {
			c.learn(list.Addresses)
			err = remember(list)
		}
		switch {
		case err == nil:
			seen, pause = list.Addresses, firstPause
		case protocol.Refused(err, protocol.Invalid):
			_ = rpc.Sleep(ctx, refusalPause)
		default:
			_ = rpc.Sleep(ctx, pause)
			pause = min(2*pause, longestPause)
		}
	}
}

// isNews is false for a controller that has always been alone. We know a way to
// reach it, and it may not know its own address, as when it listens on 0.0.0.0.
func (c *Controller) isNews(addresses []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(addresses) > 1 || len(c.given) > 1 || c.learned != nil
}

// isInMemory reports whether the controller has no directory, and so can never grow.
func (c *Controller) isInMemory(ctx context.Context, pool *rpc.Pool) bool {
	if c.isNews(nil) {
		return false
	}
	peer, err := pool.Peer(ctx, c.given[0])
	return err == nil && peer.Version > protocol.Version1 && !peer.Durable
}
