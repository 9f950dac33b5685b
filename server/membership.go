package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is how a server starts, joins its cluster and leaves it.
//
// A server that starts with data may have an old copy, whose ranges moved away
// long ago. So it serves nothing until the controller has said which config it
// needs, and it has applied one that is at least as new.

const (
	// No config has this number. While servingFrom has it, nothing is served.
	unreachableConfig = math.MaxUint64

	// An earlier process at this address may take this long, beyond its polls, to
	// count as down.
	predecessorTimeout = 5 * time.Second
	membershipTimeout  = 10 * time.Second // for Join and Leave
)

var errNoController = errors.New("this server has no controller; start it with a controller's address to make it part of a cluster")

// enterCluster gives a new server its ID and its first config.
func (s *Server) enterCluster(ctx context.Context) error {
	isReadOnly := func(err error) bool { return protocol.Refused(err, protocol.ReadOnly) }
	if err := s.proposeUntilApplied(ctx, isReadOnly, &protocol.Identify{ID: protocol.NewID()}); err != nil {
		return err
	}
	if s.hasController() {
		_, err := s.register(ctx) // The first poll brings the config.
		return err
	}
	config := s.fixed
	if s.standsAlone() {
		everything := protocol.Holding{Epoch: 1, Granted: true}
		config = &protocol.Assignment{Version: protocol.Version{Number: 1}, Holdings: []protocol.Holding{everything}}
	}
	return s.proposeUntilApplied(ctx, isReadOnly, config)
}

// introduce tells a caller which cluster this server is in.
func (s *Server) introduce() *protocol.Introduction {
	self := s.identity()
	introduction := &protocol.Introduction{Cluster: self.Version.Cluster, Durable: self.Durable}
	if s.clusterVersion != nil {
		introduction.ClusterVersion = s.clusterVersion()
	}
	founder := strings.Join(s.controller.Members, ",")
	if s.fixed != nil {
		introduction.Cluster = s.fixed.Version.Cluster
	} else if s.standsAlone() {
		introduction.Cluster, founder = self.Group.ID, s.address // It is a cluster of its own.
	}
	if !self.Durable {
		introduction.Founder = founder
	}
	return introduction
}

// checkDataBelongs runs before the log starts, so that a data directory that has
// no place in this cluster is left untouched.
func (s *Server) checkDataBelongs(ctx context.Context) error {
	stored := s.machine.config().Version
	if s.fixed != nil && stored.Cluster != 0 && stored.Cluster != s.fixed.Version.Cluster {
		return errors.New(`this data directory belongs to a cluster of another name; put back the ring file's "cluster"`)
	}
	if !s.hasController() || stored.Number == 0 {
		return nil
	}
	return whyNeverStart(s.checkIn(ctx))
}

// awaitServing returns once the server has joined and may serve.
func (s *Server) awaitServing(ctx context.Context) error {
	if err := s.awaitConfig(ctx, 1); err != nil {
		return err
	}
	isHopeless := func(err error) bool { return whyNeverStart(err) != nil }
	err := rpc.Retry(ctx, isHopeless, func() error {
		if s.servingFrom.Load() != unreachableConfig {
			return nil // A poll has told us.
		}
		err := s.checkIn(ctx)
		if !isHopeless(err) && ctx.Err() == nil {
			s.events.controllerCalled(err)
		}
		return err
	})
	if isHopeless(err) {
		return whyNeverStart(err)
	}
	if err != nil {
		return ctx.Err()
	}
	if len(s.log.Health().Members) > 1 {
		return nil // To catch up, a group needs its other members, which may be started after this one.
	}
	return s.machine.configApplied.Until(ctx, s.isServing)
}

func (s *Server) awaitConfig(ctx context.Context, number uint64) error {
	return s.machine.configApplied.Until(ctx, func() bool { return s.machine.configNumber() >= number })
}

func (s *Server) isServing() bool { return s.machine.configNumber() >= s.servingFrom.Load() }

// checkIn asks the controller once which config this server needs.
func (s *Server) checkIn(ctx context.Context) error {
	needed, err := protocol.Expect[*protocol.Changed](s.callController(ctx, &protocol.CheckIn{Sender: s.identity()}))
	if err == nil {
		s.allowServingFrom(needed.Number)
	}
	return err
}

// allowServingFrom takes the controller's first word on which config is needed.
func (s *Server) allowServingFrom(number uint64) {
	if s.servingFrom.CompareAndSwap(unreachableConfig, number) {
		s.machine.configApplied.Notify()
	}
}

// whyNeverStart explains a refusal that means that this server can never start.
// For any other error it returns nil.
func whyNeverStart(err error) error {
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

// Join makes the server a member again after Leave. It succeeds if it is one.
func (s *Server) Join(ctx context.Context) error {
	return s.changeMembership(ctx, s.register)
}

// Leave gives the server's shards to another. The server goes on serving their
// keys until they have moved, and stays out of the cluster until Join.
func (s *Server) Leave(ctx context.Context) error {
	return s.changeMembership(ctx, s.leave)
}

// changeMembership returns once the server has applied the config that shows the change.
func (s *Server) changeMembership(ctx context.Context, change func(context.Context) (uint64, error)) error {
	if !s.hasController() {
		return errNoController
	}
	ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
	defer cancel()
	number, err := change(ctx)
	if err != nil {
		return err
	}
	s.polls.Pull()
	if s.awaitConfig(ctx, number) != nil {
		return errors.New("the controller has made the change, and then stopped answering")
	}
	return nil
}

// register joins the cluster. If an earlier process had this server's name, the
// controller answers Busy until that process counts as down.
func (s *Server) register(ctx context.Context) (uint64, error) {
	requestID := s.nextRequestID()
	var asOf uint64
	var busySince time.Time
	return s.retryAtController(ctx, func() (protocol.Message, error) {
		reply, err := s.callController(ctx, &protocol.Register{Sender: s.identity(), RequestID: requestID, AsOf: asOf})
		refusal, refused := errors.AsType[*protocol.Refusal](err)
		if !refused || refusal.Code != protocol.Busy {
			busySince = time.Time{}
			return reply, err
		}
		asOf = max(asOf, refusal.Config)
		if busySince.IsZero() {
			busySince = time.Now()
		}
		stillRunning := refusal.Config == 0 && time.Since(busySince) > predecessorTimeout+4*s.pollInterval
		if stillRunning {
			return nil, protocol.Refuse(protocol.Invalid, "%v; stop it, or give this server another address", err)
		}
		return nil, err
	})
}

func (s *Server) leave(ctx context.Context) (uint64, error) {
	request := &protocol.Leave{RequestID: s.nextRequestID(), Server: s.name, ID: s.identity().Group.ID}
	return s.retryAtController(ctx, func() (protocol.Message, error) {
		// Check in first. A controller of another cluster would agree that we are out.
		if err := s.checkIn(ctx); err != nil {
			return nil, err
		}
		return s.callController(ctx, request)
	})
}

// retryAtController asks until the controller gives a final answer. It returns
// the number of the config that shows the change.
func (s *Server) retryAtController(ctx context.Context, ask func() (protocol.Message, error)) (uint64, error) {
	var changed *protocol.Changed
	err := rpc.Retry(ctx, isFinal, func() (err error) {
		changed, err = protocol.Expect[*protocol.Changed](ask())
		// A refusal with a number only asks for the request again: see register.
		refusal, refused := errors.AsType[*protocol.Refusal](err)
		isTrouble := err != nil && (!refused || refusal.Config == 0)
		if isTrouble && !isFinal(err) && ctx.Err() == nil {
			s.events.controllerCalled(err)
		}
		return err
	})
	switch {
	case err == nil:
		return changed.Number, nil
	case isFinal(err):
		return 0, err
	}
	return 0, fmt.Errorf("the controller at %s does not answer", s.events.controller)
}

// isFinal reports whether asking the controller again is pointless.
func isFinal(err error) bool {
	return protocol.Refused(err, protocol.Invalid) || protocol.Refused(err, protocol.WrongCluster) ||
		protocol.Refused(err, protocol.RolledBack) || protocol.Refused(err, protocol.Expelled)
}

func (s *Server) nextRequestID() protocol.RequestID {
	return protocol.RequestID{Caller: s.caller, Seq: s.lastSeq.Add(1)}
}
