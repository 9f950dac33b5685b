// Package shardcontroller decides which server owns each range of keys, and is
// the place where a move of their data commits. It never dials a server:
// servers poll it.
//
// Use package client to talk to one.
package shardcontroller

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
	"shardkv/net"
)

const tidyInterval = time.Second

// Options configure a Controller. Only Listen is required.
type Options struct {
	Listen    string       // PORT or HOST:PORT; port 0 picks a free one
	Advertise string       // the address that others dial, if it differs
	Network   net.Network  // TCP by default
	Logger    *slog.Logger // silent by default

	// Placement is "range", the default, or "hash", for a ring on which each
	// server has VirtualNodes points (256 by default). A cluster keeps the
	// placement that it was created with.
	Placement    string
	VirtualNodes int

	// Log is how the shardcontroller program adds a data directory and a group.
	Log replica.Opener
	// Around is how the programs add metrics, a balancer and a dashboard.
	Around rpc.Middleware
}

// A Controller is a running shardcontroller.
type Controller struct {
	address  string
	logger   *slog.Logger
	founding protocol.StartTerm
	state    *state
	log      replica.Log
	service  *net.Server

	presence   atomic.Pointer[presence] // nil unless this member leads
	tookOffice trigger.Signal
	config     atomic.Pointer[protocol.Config] // the latest answer to Query

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns a Controller that is listening. A member of a group answers
// once the group has a leader.
func Start(options Options) (*Controller, error) {
	firstEra, err := founding(options)
	if err != nil {
		return nil, err
	}
	listener, address, err := rpc.Listen(options.Network, options.Listen, options.Advertise)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		address: address, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		state: newState(), founding: firstEra,
	}
	c.log, err = options.Log.Open(replica.Member{Role: "controller", Address: address, Machine: c.state, Network: options.Network, Logger: c.logger})
	if err != nil {
		listener.Close()
		return nil, err
	}
	if err := c.state.checkPlacement(options); err != nil {
		listener.Close()
		c.log.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.log.Start()
	c.service = rpc.Serve(listener, options.Around.Wrap(c.handle), c.logger)
	c.running.Go(func() { c.log.Lead(ctx, c.lead) })
	return c, nil
}

// Addr returns the address that servers and clients should dial.
func (c *Controller) Addr() string { return c.address }

// Close stops the controller, and waits until it has stopped.
func (c *Controller) Close() error {
	c.stop()
	err := c.service.Close()
	c.running.Wait()
	c.log.Close()
	return err
}

// Shutdown is Close, after letting another member of its group take the lead.
func (c *Controller) Shutdown(ctx context.Context) error {
	if !c.log.Durable() && read(c.state, func(s *state) int { return s.holdings.Len() }) > 0 {
		c.logger.Warn("stopping with the configuration kept only in memory: servers that still run will refuse a new controller, and kvctl rescue saves their keys", "event", "forgetting")
	}
	c.log.HandOver(ctx)
	return c.Close()
}

func (c *Controller) lead(ctx context.Context) {
	var backoff rpc.Backoff
	for era := c.founding; ; {
		era.LeaderTerm = protocol.NewID()
		if _, err := c.log.Propose(ctx, new(era)); err == nil {
			break
		}
		if backoff.Wait(ctx) != nil {
			return
		}
	}
	t := term{c, newPresence()}
	c.presence.Store(t.presence)
	defer c.presence.Store(nil)
	c.tookOffice.Notify()

	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			t.tidy(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// handle answers only as a confirmed leader: servers act on what it says.
func (c *Controller) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case protocol.LogRequest:
		return c.log.Handle(ctx, r)
	case *protocol.Inspect:
		return c.vitals(), nil
	}
	if err := c.log.Confirm(ctx); err != nil {
		return nil, err
	}
	t := term{c, c.presence.Load()}
	if t.presence == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if c.tookOffice.Until(ctx, func() bool { t.presence = c.presence.Load(); return t.presence != nil }) != nil {
			return nil, protocol.Refuse(protocol.Busy, "the controller is starting")
		}
	}
	return t.handle(ctx, request)
}
