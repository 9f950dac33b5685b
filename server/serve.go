package server

import (
	"context"

	"shardkv/internal/protocol"
)

func (s *Server) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Read:
		return s.serveData(ctx, "read", r.Config, r.Split, func() (protocol.Message, error) { return s.read(ctx, r) })
	case *protocol.Write:
		return s.serveData(ctx, "write", r.Config, r.Split, func() (protocol.Message, error) { return s.write(ctx, r) })
	case *protocol.Chunk:
		return s.receive(ctx, r)
	case *protocol.Notify:
		s.polls.Pull()
		return &protocol.Done{}, nil
	case protocol.LogRequest:
		return s.log.Handle(ctx, r)
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is a server, not a shardcontroller; use simple_client with it, or give the controller's address", s.address)
}

// serveData hides a move from the caller where it can: by polling if the
// caller knows more than this server does, and by waiting out a freeze.
func (s *Server) serveData(ctx context.Context, kind string, theirs uint64, split bool, attempt func() (protocol.Message, error)) (protocol.Message, error) {
	ours := s.state.number()
	if err := s.compareConfigs(ctx, ours, theirs, split); err != nil {
		return nil, err
	}
	reply, err := attempt()
	if protocol.Refused(err, protocol.NotHeld) && (theirs > ours || theirs == 0) {
		s.catchUp(ctx, never) // whatever our number, since a caller with no configuration sends 0
		reply, err = attempt()
	}
	if protocol.Refused(err, protocol.Frozen) {
		s.logger.Debug("a "+kind+" waits for a frozen range", "event", kind+"-waited")
		waiting, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		// Only a configuration can end a freeze, so try again at each one that is adopted.
		_ = s.adoptions.Until(waiting, func() bool {
			reply, err = attempt()
			return !protocol.Refused(err, protocol.Frozen)
		})
	}
	if err == nil {
		s.requests.Add(1)
	}
	return reply, err
}

// compareConfigs refuses a request if either side's configuration is too old for it.
func (s *Server) compareConfigs(ctx context.Context, ours, theirs uint64, split bool) error {
	if err := s.checkServing(ctx, ours, theirs); err != nil {
		return err
	}
	if split && s.state.changedSince(theirs) {
		// The call's other keys may be here by now, and must then go in one step with these.
		return protocol.Refuse(protocol.Stale, "its ranges have changed")
	}
	if theirs > ours && s.newestSeen.Swap(theirs) != theirs {
		s.polls.Pull()
	}
	return nil
}

// read looks at the state only once the log has said that it is current.
func (s *Server) read(ctx context.Context, r *protocol.Read) (protocol.Message, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	if err := s.log.Confirm(ctx); err != nil {
		return nil, err
	}
	return s.machine.read(r)
}

// write goes by way of the log, which by default just calls state.Apply.
func (s *Server) write(ctx context.Context, w *protocol.Write) (protocol.Message, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	results, err := protocol.Expect[*protocol.Results](s.log.Propose(ctx, w))
	if err != nil {
		return nil, err
	}
	s.narrator.replayed(w, results.Replay)
	return results, nil
}
