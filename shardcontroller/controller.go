// Package shardcontroller decides which server owns each range of keys, and is
// the place where a move of their data commits. Servers poll it, so it need
// not be able to reach them.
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

// A Controller is a running shardcontroller.
type Controller struct {
	address string
	network net.Network
	logger  *slog.Logger
	wiring
	state   *state
	log     replica.Log // the only way to change the state
	service *net.Server

	presence    atomic.Pointer[presence] // nil unless this member leads
	termStarted trigger.Signal
	config      atomic.Pointer[protocol.Config] // the latest answer to Query

	beginTurns, readTurns trigger.Turnstile // see overload.go

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns a Controller that is listening. A member of a group answers
// once the group has a leader.
func Start(options Options) (*Controller, error) {
	c := &Controller{logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), beginTurns: trigger.NewTurnstile(), readTurns: trigger.NewTurnstile()}
	c.network = options.Network
	var err error
	if c.wiring, err = c.wire(options); err != nil {
		return nil, err
	}
	listener, address, err := rpc.Listen(options.Network, options.Listen, options.Advertise)
	if err != nil {
		return nil, err
	}
	c.address, c.state = address, newState(c.wiring)
	if err := c.open(options.Network); err != nil {
		listener.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.log.Start()
	c.showTo(options.Network)
	c.service = rpc.Serve(listener, rpc.Chain(c.around)(c.handle), c.introduce, c.logger)
	c.running.Go(func() { c.log.Lead(ctx, c.lead) })
	return c, nil
}

// open opens the log, which brings the state up to date.
func (c *Controller) open(network net.Network) (err error) {
	c.log, err = c.openLog.Open(replica.Member{Role: "controller", Address: c.address, Machine: c.state, Network: network, Logger: c.logger})
	if err != nil || c.checkState == nil {
		return err
	}
	if err = c.checkState(c.state); err != nil {
		c.log.Close()
	}
	return err
}

func (c *Controller) introduce() *protocol.Introduction {
	introduction := &protocol.Introduction{Durable: c.log.Durable()}
	if c.clusterVersion != nil {
		introduction.ClusterVersion = c.clusterVersion()
	}
	introduction.Cluster = read(c.state, func(s *state) uint64 {
		if len(s.terms) == 0 {
			return 0
		}
		return s.version().Cluster
	})
	return introduction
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

// lead starts a term, and tidies up until ctx ends. In a group, only the leader runs it.
func (c *Controller) lead(ctx context.Context) {
	err := rpc.Retry(ctx, rpc.NeverFinal, func() error {
		start := c.firstTerm
		start.LeaderTerm = protocol.NewID()
		_, err := c.log.Propose(ctx, &start)
		return err
	})
	if err != nil {
		return
	}
	t := term{c, newPresence()}
	c.presence.Store(t.presence)
	defer c.presence.Store(nil)
	c.termStarted.Notify()
	if c.alsoLead != nil {
		var beside sync.WaitGroup
		defer beside.Wait()
		beside.Go(func() { c.alsoLead(ctx, t) })
	}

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
