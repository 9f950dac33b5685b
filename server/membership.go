package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	// How long a predecessor at this address may take to count as down, beyond its polls.
	predecessorPatience = 5 * time.Second
	requestTimeout      = 10 * time.Second // for Join and Leave
)

var errAlone = errors.New("this server has no controller; start it with a controller's address to make it part of a cluster")

// enter gives a new server its identity and its place.
func (s *Server) enter(ctx context.Context) error {
	for _, command := range s.firstCommands() {
		var backoff rpc.Backoff
		for _, err := s.log.Propose(ctx, command); err != nil; _, err = s.log.Propose(ctx, command) {
			if protocol.Refused(err, protocol.ReadOnly) || backoff.Wait(ctx) != nil {
				return err
			}
		}
	}
	if s.standsAlone() {
		return nil
	}
	_, err := s.register(ctx)
	return err
}

func (s *Server) firstCommands() []protocol.Message {
	commands := []protocol.Message{&protocol.Identify{ID: protocol.NewID()}}
	if s.ring != nil {
		commands = append(commands, s.ring.part(s.name))
	} else if s.standsAlone() {
		everything := protocol.Holding{Epoch: 1, Granted: true}
		commands = append(commands, &protocol.Assignment{Version: protocol.Version{Number: 1}, Holdings: []protocol.Holding{everything}})
	}
	return commands
}

// Join makes the server a member again after Leave. It succeeds if it is one.
func (s *Server) Join(ctx context.Context) error {
	return s.changeMembership(ctx, s.register)
}

// Leave gives the server's shards to another. The server goes on serving their
// keys until they have moved, and stays out of the cluster until Join.
func (s *Server) Leave(ctx context.Context) error {
	return s.changeMembership(ctx, s.leave)
}

// changeMembership returns once the server has adopted the change.
func (s *Server) changeMembership(ctx context.Context, change func(context.Context) (uint64, error)) error {
	if s.standsAlone() {
		return errAlone
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	number, err := change(ctx)
	if err != nil {
		return err
	}
	s.polls.Pull()
	if s.adoptions.Until(ctx, func() bool { return s.state.number() >= number }) != nil {
		return errors.New("the controller has made the change, and then stopped answering")
	}
	return nil
}

func (s *Server) register(ctx context.Context) (uint64, error) {
	requestID, asOf := s.nextTicket(), uint64(0)
	var firstRefusal time.Time
	return s.insist(ctx, func() (protocol.Message, error) {
		reply, err := s.callController(ctx, &protocol.Register{Sender: s.sender(), RequestID: requestID, AsOf: asOf})
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && refusal.Code == protocol.Busy {
			asOf = max(asOf, refusal.Config)
			if firstRefusal.IsZero() {
				firstRefusal = time.Now()
			} else if time.Since(firstRefusal) > predecessorPatience+4*s.pollInterval && refusal.Config == 0 {
				return nil, protocol.Refuse(protocol.Invalid, "%v; stop it, or give this server another address", err)
			}
		} else {
			firstRefusal = time.Time{}
		}
		return reply, err
	})
}

func (s *Server) leave(ctx context.Context) (uint64, error) {
	request := &protocol.Leave{RequestID: s.nextTicket(), Server: s.name, ID: s.sender().Group.ID}
	return s.insist(ctx, func() (protocol.Message, error) {
		// A controller that does not know this server would agree that it is out.
		if err := s.checkIn(ctx); err != nil {
			return nil, err
		}
		return s.callController(ctx, request)
	})
}

// insist asks the controller until it gives a final answer.
func (s *Server) insist(ctx context.Context, ask func() (protocol.Message, error)) (uint64, error) {
	var backoff rpc.Backoff
	for {
		changed, err := protocol.Expect[*protocol.Changed](ask())
		switch {
		case err == nil:
			return changed.Number, nil
		case final(err):
			return 0, err
		case ctx.Err() == nil:
			s.narrator.contact(err)
		}
		if backoff.Wait(ctx) != nil {
			return 0, fmt.Errorf("the controller at %s does not answer", s.narrator.controller)
		}
	}
}

// final reports whether asking the controller again is pointless.
func final(err error) bool {
	return protocol.Refused(err, protocol.Invalid) || protocol.Refused(err, protocol.WrongCluster) ||
		protocol.Refused(err, protocol.RolledBack) || protocol.Refused(err, protocol.Expelled)
}

func (s *Server) nextTicket() protocol.RequestID {
	return protocol.RequestID{Caller: s.caller, Seq: s.lastSeq.Add(1)}
}
