package server

import (
	"context"
	"math"
	"sync"
	"time"

	"shardkv/internal/link"
	"shardkv/internal/protocol"
)

const (
	controllerTimeout = 5 * time.Second
	// A request waits this long at most for a poll or a thaw, and is then refused.
	longestWait = time.Second
	// servingFrom has this value while the server may serve nothing.
	never = math.MaxUint64
)

// lead is everything that a server does by itself. In a group, one member does.
func (s *Server) lead(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	defer s.movers.running.Wait()
	chores.Go(func() { s.ageReceipts(ctx) })
	chores.Go(func() { s.sweeps.Serve(ctx, nil, s.sweep) })
	if s.cache != nil {
		s.cache.evictions.Pull()
		chores.Go(func() { s.cache.evictions.Serve(ctx, nil, s.evict) })
	}

	if s.state.number() == 0 {
		if err := s.enter(ctx); err != nil {
			if ctx.Err() == nil {
				s.abandonStart(err)
			}
			return
		}
	}
	if s.standsAlone() {
		return
	}
	s.meter.Reset()
	chores.Go(func() { s.keepCensus(ctx) })
	s.polling.Store(true)
	defer s.polling.Store(false)
	ticker := time.NewTicker(s.pollInterval)
	defer ticker.Stop()
	s.polls.Pull()
	s.sweeps.Pull()
	s.polls.Serve(ctx, ticker.C, s.poll)
}

// poll fetches this server's part of the configuration, and acts on it.
func (s *Server) poll(ctx context.Context) error {
	part, err := protocol.Expect[*protocol.Part](s.callController(ctx, s.report()))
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
func (s *Server) processConfig(ctx context.Context, part *protocol.Part) error {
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

func (s *Server) sweep(ctx context.Context) error {
	var backoff link.Backoff
	for s.state.sweeping() && ctx.Err() == nil {
		if _, err := s.log.Propose(ctx, &protocol.Sweep{}); err != nil {
			_ = backoff.Wait(ctx)
		}
	}
	s.polls.Pull() // Someone may be waiting to hear that this server has caught up.
	return nil
}

func (s *Server) ageReceipts(ctx context.Context) {
	ticker := time.NewTicker(receiptAgeStep)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = s.log.Propose(ctx, &protocol.AgeReceipts{}) // A missed step only keeps them longer.
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) report() *protocol.Poll {
	poll := &protocol.Poll{
		Health: s.log.Health(), IntervalMillis: uint64(s.pollInterval.Milliseconds()),
		Requests: s.requests.Load(), Exiting: s.exiting.Load(), Load: s.loadReport(),
	}
	poll.Sent, _ = s.movers.progress()
	poll.Sender = s.sender()
	s.state.report(poll)
	return poll
}

func (s *state) report(poll *protocol.Poll) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	poll.Keys, poll.Evictions, poll.Sweeping = uint64(s.unstagedKeys()), s.evicted, s.unwanted.Len() > 0
	for i, sent := range poll.Sent {
		if move, open := s.outgoing(sent.Move); open {
			_, poll.Sent[i].Frozen = s.frozen.At(move.Spans[0].Start)
		}
	}
	for span, h := range s.holdings.All() {
		if h.lost {
			poll.Lost = append(poll.Lost, protocol.Holding{Span: span, Epoch: h.epoch})
		}
	}
}

func (s *Server) sender() protocol.Sender {
	members := s.log.Health().Addresses()
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	group := protocol.Group{Name: s.name, ID: s.state.id, Members: members}
	return protocol.Sender{Group: group, Durable: s.log.Durable(), Version: s.state.part.Version}
}

func (s *Server) callController(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerTimeout)
	defer cancel()
	return s.pool.Call(ctx, s.controller, request)
}
