package server

import (
	"context"
	"errors"
	"sync/atomic"

	"shardkv/internal/ext/load"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// extras are what a server does beyond sharding. They wrap its handler and its
// machine, so that those need not know of them.
type extras struct {
	cache *cache     // nil without a capacity
	ring  *fixedRing // nil without a ring file

	meter      load.Meter
	lastCensus atomic.Pointer[census]
}

func (s *Server) addExtras(options Options) (err error) {
	if options.Capacity > 0 {
		s.cache = newCache(s.machine.(machine), options.Capacity)
		s.machine = s.cache
	}
	switch {
	case options.Ring != "" && options.Controller != "":
		err = errors.New("a server takes its keys from a ring file or from a controller; give one of them")
	case options.Ring != "":
		s.ring, err = loadRing(options.Ring)
	}
	return err
}

func (s *Server) handlerWithExtras(options Options) rpc.Handler {
	if s.ring != nil {
		return options.Around.Wrap(s.handleOnRing)
	}
	return options.Around.Wrap(s.handleWithExtras)
}

func (s *Server) handleWithExtras(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Read:
		return s.handleKeys(ctx, r, r.Config, r.Keys)
	case *protocol.Write:
		reply, err := s.handleKeys(ctx, r, r.Config, r.Keys)
		if err == nil && s.cache != nil {
			s.cache.makeRoom(ctx)
		}
		return reply, err
	case *protocol.Scan, *protocol.Count, *protocol.QueryKeyStats, *protocol.Dump, *protocol.Inspect:
		return s.handleOverview(ctx, r)
	}
	return s.handle(ctx, request)
}

// handleKeys answers a Read or a Write, and notes it for the load report.
func (s *Server) handleKeys(ctx context.Context, request protocol.Message, theirs uint64, keys []string) (reply protocol.Message, err error) {
	if protocol.Calls(request) > 1 {
		reply, err = s.serveBundle(ctx, request, theirs)
	} else {
		reply, err = s.handle(ctx, request)
	}
	if err == nil {
		s.meter.Note(keys)
	}
	return reply, err
}

// applyExtra is the rest of Apply.
func (s *state) applyExtra(command protocol.Message) error {
	evict, known := command.(*protocol.Evict)
	if !known {
		return protocol.Refuse(protocol.Invalid, "%T is not a server's command", command)
	}
	s.evict(evict.Rows)
	return nil
}
