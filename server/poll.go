package server

import (
	"context"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// The controller never sends a server a config. Each server polls instead: the poll
// says how the server is doing, and the reply is its part of the latest config.

const controllerTimeout = 5 * time.Second

// pollForever polls at every interval, and whenever someone pulls s.polls.
func (s *Server) pollForever(ctx context.Context) {
	s.polling.Store(true)
	defer s.polling.Store(false)
	ticker := time.NewTicker(s.pollInterval)
	defer ticker.Stop()
	s.polls.Pull()
	s.polls.Serve(ctx, ticker.C, s.poll)
}

// longestSilence is how long a server may leave the controller without a word.
const longestSilence = 500 * time.Millisecond

// checkInBetweenPolls keeps a server that polls seldom from being taken for dead
// by a controller that has just restarted, and so being forced out.
func (s *Server) checkInBetweenPolls(ctx context.Context) {
	for s.pollInterval > longestSilence && rpc.Sleep(ctx, longestSilence) == nil {
		_ = s.checkIn(ctx)
	}
}

// poll fetches this server's part of the config, and acts on it.
func (s *Server) poll(ctx context.Context) error {
	config, err := protocol.Expect[*protocol.Assignment](s.callController(ctx, s.report()))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.events.controllerCalled(err)
	if protocol.Refused(err, protocol.Expelled) {
		s.servingFrom.Store(unreachableConfig)
	}
	if err != nil {
		return err
	}
	for _, extension := range s.extensions {
		if extension.Polled == nil {
			continue
		}
		if err := extension.Polled(ctx, config); err != nil {
			return err
		}
	}
	s.allowServingFrom(config.Version.Number)
	return s.processConfig(ctx, config)
}

// processConfig applies a config, and starts the moves that it calls for.
func (s *Server) processConfig(ctx context.Context, config *protocol.Assignment) error {
	if config.Version.Number > s.machine.configNumber() {
		before := s.machine.summary()
		if _, err := s.log.Propose(ctx, config); err != nil {
			return err
		}
		if !config.Unchanged {
			s.events.configApplied(before, s.machine.summary(), s.exiting.Load())
			s.collections.Pull()
		}
	}
	s.startMoves(ctx)
	return nil
}

// catchUp polls at once if the server is behind a config that someone else has
// seen. It may still be behind afterwards.
func (s *Server) catchUp(ctx context.Context, number uint64) {
	if s.machine.configNumber() < number {
		s.pollNow(ctx)
	}
}

// pollNow waits for one poll, but not for long. Many callers share that poll.
func (s *Server) pollNow(ctx context.Context) {
	if s.polling.Load() && budget.Park(ctx) {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		_ = s.polls.Await(ctx)
	}
}

// report returns what the server tells the controller with each poll.
func (s *Server) report() *protocol.Poll {
	poll := &protocol.Poll{
		Health:         s.log.Health(),
		IntervalMillis: uint64(s.pollInterval.Milliseconds()),
		Requests:       s.requests.Load(),
		Exiting:        s.exiting.Load(),
	}
	for _, extension := range s.extensions {
		if extension.Report != nil {
			extension.Report(poll)
		}
	}
	poll.Sent = s.senders.progress()
	// The config's number is read before the figures. If it were read after them,
	// the controller could take old figures for those of a newer config.
	poll.Sender = s.identity()
	s.machine.view(func(st *state) { st.report(poll) })
	return poll
}

func (s *state) report(poll *protocol.Poll) {
	poll.Keys = uint64(s.keyCount())
	poll.Collecting = s.orphaned.Len() > 0
	for i, sent := range poll.Sent {
		if move, open := s.outgoing(sent.Move); open {
			poll.Sent[i].Frozen = s.frozen.Has(move.Spans[0].Start)
		}
	}
	for span, h := range s.holdings.All() {
		if h.lost {
			poll.Lost = append(poll.Lost, protocol.Holding{Span: span, Epoch: h.epoch})
		}
	}
}

// identity tells the controller who is calling, and which config it has.
func (s *Server) identity() protocol.Sender {
	sender := protocol.Sender{
		Group:   protocol.Group{Name: s.name, Members: s.log.Health().Addresses()},
		Durable: s.log.Durable(),
	}
	s.machine.view(func(st *state) { sender.Group.ID, sender.Version = st.id, st.config.Version })
	return sender
}

func (s *Server) callController(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	call := func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		ctx, cancel := context.WithTimeout(ctx, controllerTimeout)
		defer cancel()
		return s.pool.Call(ctx, s.controller, request)
	}
	return ext.Caller(s.extensions, call)(ctx, request)
}
