package server

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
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

func (s *Server) sweep(ctx context.Context) error {
	var backoff rpc.Backoff
	for s.state.sweeping() && ctx.Err() == nil {
		if _, err := s.log.Propose(ctx, &protocol.CollectGarbage{}); err != nil {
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
			_, _ = s.log.Propose(ctx, &protocol.AgeDedupRecords{}) // A missed step only keeps them longer.
		case <-ctx.Done():
			return
		}
	}
}
