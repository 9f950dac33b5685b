// Package server stores keys and serves them. With a controller it holds the
// ranges that it is given, and hands them over, losing nothing, when their
// owner changes. Without one it takes every key.
//
// Use package client to talk to one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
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

// Options configure a Server. Only Listen is required.
type Options struct {
	Listen     string        // PORT or HOST:PORT; port 0 picks a free one
	Advertise  string        // the address that others dial, if it differs
	Controller string        // an address, or a comma-separated list
	Workers    int           // data requests that execute at once; 5 by default
	Poll       time.Duration // between polls of the controller; 250 ms by default
	Network    net.Network   // TCP by default
	Logger     *slog.Logger  // silent by default

	// Ring is the path of a ring file, for a fixed cluster with no Controller.
	Ring string
	// Capacity makes the server a cache, which evicts its least recently used
	// keys to keep this many. By default nothing is ever evicted.
	Capacity int

	// Group and Log are how the server program adds a data directory and a
	// group. A server's name is its Group, or else its address.
	Group string
	Log   replica.Opener
	// Around is how the programs add metrics.
	Around rpc.Middleware
}

// A Server is a running server.
type Server struct {
	address      string
	name         string
	controller   protocol.Group
	pollInterval time.Duration
	logger       *slog.Logger
	narrator     *narrator

	state   *state
	log     replica.Log
	machine servable
	service *net.Server
	pool    *rpc.Pool
	movers  *movers

	extras

	polls, sweeps *trigger.Trigger
	adoptions     trigger.Signal
	stagings      trigger.Signal // a chunk has been dealt with
	abandonStart  context.CancelCauseFunc

	servingFrom atomic.Uint64 // the configuration needed before anything is served
	newestSeen  atomic.Uint64 // in a request
	requests    atomic.Uint64
	polling     atomic.Bool
	exiting     atomic.Bool
	caller      uint64 // with lastSeq, the tickets of Join and Leave
	lastSeq     atomic.Uint64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns a Server once it has joined its cluster. It waits for a
// controller that is not up yet, until ctx ends. Afterwards ctx is not used.
func Start(ctx context.Context, options Options) (*Server, error) {
	s, err := newServer(options)
	if err != nil {
		return nil, err
	}
	listener, advertised, err := rpc.Listen(options.Network, options.Listen, options.Advertise)
	if err != nil {
		return nil, err
	}
	s.address, s.name = advertised, cmp.Or(options.Group, advertised)
	if err := s.openLog(options); err != nil {
		listener.Close()
		return nil, err
	}
	s.pool = rpc.NewPool(options.Network)
	if err := s.refusedAtTheDoor(ctx); err != nil {
		listener.Close()
		s.pool.Close()
		s.log.Close()
		return nil, err
	}

	ctx, s.abandonStart = context.WithCancelCause(ctx)
	defer s.abandonStart(nil)
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.log.Start()
	s.service = rpc.Serve(listener, s.handlerWithExtras(options), s.logger)
	s.running.Go(func() { s.log.Lead(life, s.lead) })
	if err := s.awaitServing(ctx); err != nil {
		s.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if !s.standsAlone() && !s.state.adopted().Joined {
		s.logger.Warn("this server has left its cluster, and stays out until join", "event", "out")
	}
	return s, nil
}

func newServer(options Options) (*Server, error) {
	if options.Workers < 0 || options.Poll < 0 || options.Capacity < 0 {
		return nil, errors.New("the number of workers, the capacity and the time between polls must be positive")
	}
	s := &Server{
		pollInterval: cmp.Or(options.Poll, 250*time.Millisecond),
		logger:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		state:        newState(), movers: newMovers(), caller: protocol.NewID(),
		polls: trigger.New(), sweeps: trigger.New(),
	}
	s.machine = machine{s.state, make(chan struct{}, cmp.Or(options.Workers, 5)), &s.adoptions}
	s.narrator = newNarrator(s.logger, options.Controller)
	if err := s.addExtras(options); err != nil {
		return nil, err
	}
	var err error
	if options.Controller != "" {
		s.servingFrom.Store(never)
		s.controller.Members, err = rpc.ParseAddresses(options.Controller)
	}
	return s, err
}

func (s *Server) openLog(options Options) (err error) {
	member := replica.Member{Role: "standalone server", Address: s.address, Machine: s.machine, Network: options.Network, Logger: s.logger}
	if !s.standsAlone() {
		if rpc.IsWildcard(s.address) {
			return fmt.Errorf("others cannot dial %s; name the address that they should use with --advertise", s.address)
		}
		member.Role, member.Name = "server", s.name
	}
	if err := s.takePlace(&member, options); err != nil {
		return err
	}
	s.log, err = options.Log.Open(member)
	return err
}

// Name returns what the controller calls the server.
func (s *Server) Name() string { return s.name }

// Addr returns the address that others dial.
func (s *Server) Addr() string { return s.address }

// All yields the keys that the server holds, and their values, in order and as
// of one instant.
func (s *Server) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		store, spans := s.state.held()
		placement := s.state.adopted().Placement
		for item := range store.within(spans...) {
			if !yield(placement.Key(item.Key), item.Value) {
				return
			}
		}
	}
}

// Close stops the server at once, as a crash would, and waits until it has
// stopped. Shutdown hands its keys over first.
func (s *Server) Close() error {
	s.stopServing()
	s.pool.Close()
	return nil
}

func (s *Server) stopServing() {
	s.stop()
	s.service.Close()
	s.running.Wait()
	s.log.Close()
}

func (s *Server) standsAlone() bool { return len(s.controller.Members) == 0 }
