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

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
	"shardkv/net"
)

const defaultWorkers = 5

// A Server is a running server.
type Server struct {
	address      string
	name         string
	controller   protocol.Group
	pollInterval time.Duration
	logger       *slog.Logger
	events       *eventLog
	wiring

	machine  *machine    // the state, behind its lock
	log      replica.Log // the only way to change the state
	service  *net.Server
	pool     *rpc.Pool
	senders  *senders
	throttle throttle

	polls       *trigger.Trigger
	collections *trigger.Trigger // of garbage
	chunkDone   trigger.Signal   // a chunk has been staged or refused
	failStart   context.CancelCauseFunc

	servingFrom atomic.Uint64 // the config that is needed before anything is served
	newestSeen  atomic.Uint64 // the config number in a request that was ahead of ours
	requests    atomic.Uint64
	polling     atomic.Bool
	exiting     atomic.Bool

	// These make the request IDs of the server's own Join and Leave.
	caller  uint64
	lastSeq atomic.Uint64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// wiring is what options.go adds to a server. The zero wiring adds nothing.
type wiring struct {
	extensions []ext.Extension
	openLog    replica.Opener
	// clusterVersion returns the version that upgrade has raised the cluster to.
	clusterVersion func() uint64
	// controllers, unless it is nil, returns the controller's addresses as they are known now.
	controllers func() []string
	// fixed, unless it is nil, stands in for a controller: the server keeps this
	// config for ever.
	fixed *protocol.Assignment
}

// Start returns a Server once it has joined its cluster. It waits for a
// controller that is not up yet, until ctx ends. Afterwards ctx is not used.
func Start(ctx context.Context, options Options) (*Server, error) {
	s, err := newServer(options)
	if err != nil {
		return nil, err
	}
	listener, address, err := rpc.Listen(options.Network, options.Listen, options.Advertise)
	if err != nil {
		return nil, err
	}
	s.address, s.name = address, address
	if err := s.open(options); err != nil {
		listener.Close()
		return nil, err
	}
	s.pool = rpc.NewPool(options.Network)
	if err := s.checkDataBelongs(ctx); err != nil {
		listener.Close()
		s.pool.Close()
		s.log.Close()
		return nil, err
	}

	ctx, s.failStart = context.WithCancelCause(ctx)
	defer s.failStart(nil)
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.log.Start()
	s.showTo(options.Network)
	s.service = rpc.Serve(listener, ext.Handler(s.extensions, s.handle), s.introduce, s.logger)
	s.running.Go(func() { s.log.Lead(life, s.lead) })

	if err := s.awaitServing(ctx); err != nil {
		s.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if s.hasController() && !s.machine.config().Joined {
		s.logger.Warn("this server has left its cluster, and stays out until join", "event", "out")
	}
	return s, nil
}

func newServer(options Options) (*Server, error) {
	if options.Workers < 0 || options.Poll < 0 {
		return nil, errNegativeOption
	}
	s := &Server{
		pollInterval: cmp.Or(options.Poll, protocol.DefaultPollInterval),
		logger:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		senders:      newSenders(),
		caller:       protocol.NewID(),
		polls:        trigger.New(),
		collections:  trigger.New(),
	}
	s.events = newEventLog(s.logger, options.Controller)
	if options.Controller == "" {
		return s, nil
	}
	s.servingFrom.Store(unreachableConfig)
	var err error
	s.controller.Members, err = rpc.ParseAddresses(options.Controller)
	return s, err
}

var errNegativeOption = errors.New("the number of workers, the capacity and the time between polls must be positive")

// open makes the state, and the log that changes it.
func (s *Server) open(options Options) (err error) {
	if s.hasController() && rpc.IsWildcard(s.address) {
		return fmt.Errorf("others cannot dial %s; name the address that they should use with --advertise", s.address)
	}
	if s.wiring, err = s.wire(options); err != nil {
		return err
	}
	s.machine = newMachine(cmp.Or(options.Workers, defaultWorkers), s.extensions)
	member := replica.Member{Role: "server", Name: s.name, Address: s.address, Machine: s.machine, Network: options.Network, Logger: s.logger}
	member.Size = s.machine.snapshotSize
	member.KeepRows = func(open func() (store.Store, error)) { s.machine.openRows = open }
	member.Failed = func(reason error) { s.failStart(reason) }
	if s.standsAlone() {
		member.Role, member.Name = "standalone server", ""
	}
	if s.fixed != nil {
		member.FixedConfig = s.fixed.Version.Number
	}
	s.log, err = s.openLog.Open(member)
	return err
}

// lead runs the background tasks until ctx ends. In a group of servers, only
// the leader runs them.
func (s *Server) lead(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer s.senders.running.Wait()
	tasks.Go(func() { s.ageDedupRecords(ctx) })
	tasks.Go(func() { s.collections.Serve(ctx, nil, s.collectGarbage) })
	for _, extension := range s.extensions {
		if extension.Lead != nil {
			tasks.Go(func() { extension.Lead(ctx) })
		}
	}

	if s.machine.configNumber() == 0 {
		if err := s.enterCluster(ctx); err != nil {
			if ctx.Err() == nil {
				s.failStart(err)
			}
			return
		}
	}
	if s.hasController() {
		s.collections.Pull() // An earlier leader may have left some garbage.
		tasks.Go(func() { s.checkInBetweenPolls(ctx) })
		s.pollForever(ctx)
	}
}

// Name returns what the controller calls the server.
func (s *Server) Name() string { return s.name }

// Addr returns the address that others dial.
func (s *Server) Addr() string { return s.address }

// All yields the keys that the server holds, and their values, in order and as
// of one instant.
func (s *Server) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var rows store.Snapshot
		var held []keyspace.Span
		var placement keyspace.Placement
		s.machine.view(func(st *state) {
			rows, held, placement = st.store.Snapshot(), st.heldSpans(), st.config.Placement
		})
		defer rows.Close()
		for row, err := range store.Values(rows, held...) {
			if err != nil {
				s.logger.Error("cannot read the store: "+err.Error(), "event", "store-failed")
				return
			}
			if !yield(placement.Key(row.Key), row.Value) {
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
	return s.machine.close()
}

func (s *Server) stopServing() {
	s.stop()
	s.service.Close()
	s.running.Wait()
	s.log.Close()
}

func (s *Server) hasController() bool { return len(s.controller.Members) > 0 }

// standsAlone reports whether the server is in no cluster, and so takes every key.
func (s *Server) standsAlone() bool { return !s.hasController() && s.fixed == nil }
