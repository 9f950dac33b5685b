package server

import (
	"context"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/protocol"
)

// longestWait is how long a request waits for a poll, or for a freeze to end.
// After that it is refused, and the client asks again.
const longestWait = time.Second

// handle is where every request enters the server.
func (s *Server) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Read:
		return s.serveData(ctx, "read", r.Config, r.Split, func() (protocol.Message, error) { return s.read(ctx, r) })
	case *protocol.Write:
		return s.serveData(ctx, "write", r.Config, r.Split, func() (protocol.Message, error) { return s.write(ctx, r, true) })
	case *protocol.Chunk:
		return s.receiveChunk(ctx, r)
	case *protocol.Notify:
		s.polls.Pull()
		return &protocol.Done{}, nil
	case protocol.LogRequest:
		return s.log.Handle(ctx, r)
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is a server, not a shardcontroller; use simple_client with it, or give the controller's address", s.address)
}

// serveData calls attempt, and hides a move from the caller where it can.
// theirs is the number of the caller's config, or 0 if it has none.
func (s *Server) serveData(ctx context.Context, kind string, theirs uint64, split bool, attempt func() (protocol.Message, error)) (protocol.Message, error) {
	ours := s.machine.configNumber()
	if err := s.compareConfigs(ctx, ours, theirs, split); err != nil {
		return nil, err
	}
	reply, err := attempt()

	// A client can hear of a commit before the move's receiver does. The receiver
	// then refuses keys that are its own, so it polls and tries again.
	if protocol.Refused(err, protocol.NotHeld) && (theirs > ours || theirs == 0) {
		s.pollNow(ctx)
		reply, err = attempt()
	}

	// Only a config can end a freeze, so try again after each one.
	if protocol.Refused(err, protocol.Frozen) && budget.Park(ctx) {
		s.logger.Debug("a "+kind+" waits for a frozen range", "event", kind+"-waited")
		waiting, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		_ = s.machine.configApplied.Until(waiting, func() bool {
			reply, err = attempt()
			return !protocol.Refused(err, protocol.Frozen)
		})
	}

	if err == nil {
		s.requests.Add(1)
	}
	return reply, err
}

// compareConfigs refuses a request if either side's config is too old for it.
// split says that the client sent other keys of the same call to other servers.
func (s *Server) compareConfigs(ctx context.Context, ours, theirs uint64, split bool) error {
	if theirs != 0 && s.standsAlone() {
		// This server would take any key, and the client's cluster would never see it again.
		return protocol.Refuse(protocol.Busy, "%s stands alone; start it with the cluster's controller or ring file", s.address)
	}
	if ours < s.servingFrom.Load() {
		// A follower's refusal names the leader, which is of more use to the caller.
		if err := s.log.Confirm(ctx); err != nil {
			return err
		}
		return protocol.Refuse(protocol.Busy, "it serves nothing until the controller confirms what it holds")
	}
	if split && s.machine.changedSince(theirs) {
		// The call's other keys may have moved here. A call is atomic on each server,
		// so they must then come in the same request as these.
		return protocol.Refuse(protocol.Stale, "its ranges have changed")
	}
	if theirs > ours && s.newestSeen.Swap(theirs) != theirs {
		s.polls.Pull()
	}
	return nil
}

// read looks at the state only once the log has confirmed that it is current.
func (s *Server) read(ctx context.Context, r *protocol.Read) (protocol.Message, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	if err := s.log.Confirm(ctx); err != nil {
		return nil, err
	}
	return s.machine.read(r)
}

// write goes through the log, which by default just calls machine.Apply. If a
// move has fallen behind the writes to its keys, w waits first or is refused.
func (s *Server) write(ctx context.Context, w *protocol.Write, mayWait bool) (protocol.Message, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	claims, err := s.throttle.admit(ctx, w, mayWait)
	if err != nil {
		return nil, err
	}
	results, err := protocol.Expect[*protocol.Results](s.log.Propose(ctx, w))
	s.throttle.finish(claims, results)
	if err != nil {
		return nil, err
	}
	s.events.replayed(w, results.Replay)
	return results, nil
}
