package server

import (
	"context"
	"math"
	"time"

	"shardkv/internal/protocol"
)

const (
	controllerTimeout = 5 * time.Second
	// A request waits this long at most for a poll or a thaw, and is then refused.
	longestWait = time.Second
	// No configuration has this number. A server whose servingFrom is never serves nothing.
	never = math.MaxUint64
)

// poll fetches this server's part of the configuration, and acts on it.
func (s *Server) poll(ctx context.Context) error {
	part, err := protocol.Expect[*protocol.Assignment](s.callController(ctx, s.report()))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.narrator.contact(err)
	if protocol.Refused(err, protocol.Expelled) {
		s.servingFrom.Store(never)
	}
	if err != nil {
		return err
	}
	if s.servingFrom.CompareAndSwap(never, part.Version.Number) {
		s.adoptions.Notify()
	}
	return s.processConfig(ctx, part)
}

// processConfig adopts a configuration, and starts the moves that it calls for.
func (s *Server) processConfig(ctx context.Context, part *protocol.Assignment) error {
	if part.Version.Number > s.state.number() {
		before := s.state.view()
		if _, err := s.log.Propose(ctx, part); err != nil {
			return err
		}
		if !part.Unchanged {
			s.narrator.adopted(before, s.state.view(), s.exiting.Load())
			s.sweeps.Pull()
		}
	}
	s.startMoves(ctx)
	return nil
}

// catchUp polls at once if the server is behind a configuration that someone
// else has seen. It may still be behind afterwards.
func (s *Server) catchUp(ctx context.Context, number uint64) {
	if s.state.number() < number && s.polling.Load() {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		_ = s.polls.Await(ctx)
	}
}

func (s *Server) callController(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerTimeout)
	defer cancel()
	return s.pool.Call(ctx, s.controller, request)
}
