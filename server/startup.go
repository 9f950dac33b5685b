package server

import (
	"context"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A server that starts with data may have an old copy of it, whose ranges have
// long since moved. So every member serves nothing until the controller has
// said how new a configuration it needs, and it has adopted one as new.

// checkIn asks the controller once which configuration that is.
func (s *Server) checkIn(ctx context.Context) error {
	needed, err := protocol.Expect[*protocol.Changed](s.callController(ctx, &protocol.CheckIn{Sender: s.sender()}))
	if err == nil && s.servingFrom.CompareAndSwap(never, needed.Number) {
		s.adoptions.Notify()
	}
	return err
}

// refusedAtTheDoor is asked before the log starts, so that a data directory
// that has no place in this cluster is left untouched.
func (s *Server) refusedAtTheDoor(ctx context.Context) error {
	if s.standsAlone() || s.state.number() == 0 {
		return nil
	}
	return unwelcome(s.checkIn(ctx))
}

// unwelcome returns err if it means that this server can never start.
func unwelcome(err error) error {
	switch {
	case protocol.Refused(err, protocol.WrongCluster):
		return protocol.Refuse(protocol.WrongCluster, "this data directory belongs to another cluster, or the controller has lost its own; give the address of the controller that knows it")
	case protocol.Refused(err, protocol.Expelled):
		return protocol.Refuse(protocol.Expelled, "%v; its data directory is kept, but never served: start it with an empty one", err)
	case protocol.Refused(err, protocol.Invalid):
		return err
	}
	return nil
}

// awaitServing returns once the server has joined and may serve.
func (s *Server) awaitServing(ctx context.Context) error {
	if err := s.adoptions.Until(ctx, func() bool { return s.state.number() > 0 }); err != nil {
		return err
	}
	var backoff rpc.Backoff
	for s.servingFrom.Load() == never {
		err := s.checkIn(ctx)
		if unwelcome(err) != nil {
			return unwelcome(err)
		}
		if ctx.Err() == nil {
			s.narrator.contact(err)
		}
		if err != nil && backoff.Wait(ctx) != nil {
			return ctx.Err()
		}
	}
	if len(s.log.Health().Members) > 1 {
		return nil // Catching up needs other members, which may be started after this one.
	}
	return s.adoptions.Until(ctx, func() bool { return s.state.number() >= s.servingFrom.Load() })
}

// checkServing refuses a data request to a server that may not take it, given
// the numbers of its own configuration and the caller's.
func (s *Server) checkServing(ctx context.Context, ours, theirs uint64) error {
	if theirs != 0 && s.standsAlone() && s.ring == nil {
		// It would take any key, and the cluster would never see it again.
		return protocol.Refuse(protocol.Busy, "%s stands alone; start it with the cluster's controller or ring file", s.address)
	}
	if ours >= s.servingFrom.Load() {
		return nil
	}
	if err := s.log.Confirm(ctx); err != nil {
		return err
	}
	return protocol.Refuse(protocol.Busy, "it serves nothing until the controller confirms what it holds")
}
