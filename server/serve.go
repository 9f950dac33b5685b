package server

import (
	"context"
	"fmt"
	"iter"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/trigger"
)

// servable is a machine, or a cache around one.
type servable interface {
	replica.Machine
	read(*protocol.Read) (protocol.Message, error)
}

// A machine is the state as the log sees it. Workers are taken here, around the
// state itself, so none is held while a request waits for a thaw or for the log.
type machine struct {
	*state
	workers   chan struct{}
	adoptions *trigger.Signal
}

func (m machine) Apply(command protocol.Message) (protocol.Message, error) {
	switch command.(type) {
	case *protocol.Write:
		m.workers <- struct{}{}
		defer func() { <-m.workers }()
	case *protocol.Part:
		defer m.adoptions.Notify()
	}
	return m.state.Apply(command)
}

func (m machine) Restore(records iter.Seq2[protocol.Message, error]) error {
	defer m.adoptions.Notify()
	return m.state.Restore(records)
}

func (m machine) read(r *protocol.Read) (protocol.Message, error) {
	m.workers <- struct{}{}
	defer func() { <-m.workers }()
	return m.state.read(r)
}

func (s *Server) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Read:
		if err := r.Check(); err != nil {
			return nil, err
		}
		s.meter.Note(r.Keys)
		return s.serveRead(ctx, r.Config, r.Split, func() (protocol.Message, error) { return s.machine.read(r) })
	case *protocol.Write:
		if err := r.Check(); err != nil {
			return nil, err
		}
		s.meter.Note(r.Keys)
		return s.serveData(ctx, "write", r.Config, r.Split, func() (protocol.Message, error) { return s.write(ctx, r) })
	case *protocol.Chunk:
		if s.exiting.Load() {
			return nil, protocol.Refuse(protocol.Invalid, "it is shutting down")
		}
		s.catchUp(ctx, r.Move)
		return s.log.Propose(ctx, r)
	case *protocol.Nudge:
		s.polls.Pull()
		return &protocol.Done{}, nil
	case protocol.LogRequest:
		return s.log.Handle(ctx, r)
	case *protocol.Scan, *protocol.Count, *protocol.Census, *protocol.Dump, *protocol.Inspect:
		return s.handleOverview(ctx, r)
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is a server, not a shardcontroller; use simple_client with it, or give the controller's address", s.address)
}

// serveData hides a move from the caller where it can: by polling if the
// caller knows more than this server does, and by waiting out a freeze.
func (s *Server) serveData(ctx context.Context, kind string, theirs uint64, split bool, attempt func() (protocol.Message, error)) (protocol.Message, error) {
	if theirs != 0 && s.standsAlone() && s.ring == nil {
		// It would take any key, and the cluster would never see it again.
		return nil, protocol.Refuse(protocol.Busy, "%s stands alone; start it with the cluster's controller or ring file", s.address)
	}
	ours := s.state.number()
	if ours < s.servingFrom.Load() {
		return nil, s.notServing(ctx)
	}
	if split && s.state.changedSince(theirs) {
		// The call's other keys may be here by now, and must then go in one step with these.
		return nil, protocol.Refuse(protocol.Stale, "its ranges have changed")
	}
	if theirs > ours && s.newestSeen.Swap(theirs) != theirs {
		s.polls.Pull()
	}
	reply, err := attempt()
	if protocol.Refused(err, protocol.NotHeld) && (theirs > ours || theirs == 0) {
		s.catchUp(ctx, never)
		reply, err = attempt()
	}
	if protocol.Refused(err, protocol.Frozen) {
		s.logger.Debug("a "+kind+" waits for a frozen range", "event", kind+"-waited")
		waiting, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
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

func (s *Server) notServing(ctx context.Context) error {
	if err := s.log.Confirm(ctx); err != nil {
		return err
	}
	return protocol.Refuse(protocol.Busy, "it serves nothing until the controller confirms what it holds")
}

// serveRead looks at the state only once the log has said that it is current.
func (s *Server) serveRead(ctx context.Context, theirs uint64, split bool, look func() (protocol.Message, error)) (protocol.Message, error) {
	return s.serveData(ctx, "read", theirs, split, func() (protocol.Message, error) {
		if err := s.log.Confirm(ctx); err != nil {
			return nil, err
		}
		return look()
	})
}

func (s *Server) write(ctx context.Context, w *protocol.Write) (protocol.Message, error) {
	results, err := protocol.Expect[*protocol.Results](s.log.Propose(ctx, w))
	if err != nil {
		return nil, err
	}
	if s.cache != nil {
		s.cache.makeRoom(ctx)
	}
	switch results.Replay {
	case protocol.OwnReceipt:
		s.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from its receipt", w.Keys[0]), "event", "retry")
	case protocol.InheritedReceipt:
		s.logger.Debug(fmt.Sprintf("answered a retried write of %.80q from a receipt that came with a move", w.Keys[0]), "event", "retry-inherited")
	}
	return results, nil
}
