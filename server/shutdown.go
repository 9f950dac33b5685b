package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

const (
	// These say how long a drain may go without progress: when something could be
	// lost, and when nothing could.
	drainTimeout      = 30 * time.Second
	emptyDrainTimeout = 2 * time.Second

	drainCheckInterval = 20 * time.Millisecond
)

// Shutdown leaves the cluster, hands every key over and closes the server. It
// gives up if there is nowhere to drain to, after 30 s in which it could reach
// no controller or no receiver was up, or when ctx ends. Its error then says what is lost.
//
// A server with a data directory loses nothing by stopping, so it stays a
// member, and only lets another of its group take the lead.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	if s.log.Durable() {
		s.log.HandOver(ctx)
		return nil
	}
	if !s.hasController() {
		s.stopServing()
		if keys, _ := s.machine.atRisk(); keys > 0 {
			s.logger.Warn(fmt.Sprintf("stopping with %s, kept only in memory: they are lost", count(keys, "key")), "event", "loss")
		}
		return nil
	}

	s.exiting.Store(true)
	if keys, _ := s.machine.atRisk(); keys > 0 {
		s.logger.Info(fmt.Sprintf("leaving, and handing over %s first", count(keys, "key")), "event", "draining")
	}
	drainErr := s.drain(ctx)

	// Serving stops before the Quit, which lets the controller grant our spans to others.
	s.stopServing()
	keys, spans := s.machine.atRisk()
	quitting, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestWait)
	defer cancel()
	_, quitErr := s.callController(quitting, &protocol.Quit{Sender: s.identity(), Keys: uint64(keys)})

	switch {
	case drainErr == nil:
		return nil
	case keys == 0:
		if quitErr != nil && !isFinal(quitErr) {
			s.logger.Warn("stopping with no keys, but the controller has not heard so, and may report this server's ranges as lost", "event", "left-unheard")
		}
		return nil
	case protocol.Refused(drainErr, protocol.Expelled):
		return nil // The cluster gave these keys up earlier, and has said so.
	}
	return fmt.Errorf("lost %s in %s: %w", count(keys, "key"), s.machine.config().Placement.Summarize(spans), drainErr)
}

// drain returns nil once a config that is no older than the Leave shows that
// the server holds nothing.
func (s *Server) drain(ctx context.Context) error {
	began, left := time.Now(), false
	for ctx.Err() == nil {
		var obstacle error
		if !left || s.machine.config().Joined { // An operator may have joined it again.
			attempt, cancel := context.WithTimeout(ctx, emptyDrainTimeout)
			obstacle = s.Leave(attempt)
			cancel()
			left = obstacle == nil
		}
		if isFinal(obstacle) {
			return obstacle
		}
		if config := s.machine.config(); left && !config.Joined {
			if len(config.Holdings) == 0 {
				return nil
			}
			if len(config.Owed) == 0 {
				return errors.New("no other server is there to take them; keep one running, or move the ranges first")
			}
			obstacle = fmt.Errorf("the drain to %s made no progress for %v", config.Owed[0], drainTimeout)
		}

		// Waiting for a turn is not idle: in a crowd of leavers, that may take minutes.
		idle := min(time.Since(began), s.senders.sinceReceiverUp())
		timeout := drainTimeout
		if s.machine.hasNothingToLose() {
			timeout = emptyDrainTimeout
		}
		if obstacle != nil && idle >= timeout {
			return obstacle
		}
		_ = rpc.Sleep(ctx, drainCheckInterval)
	}
	return errors.New("it was told to stop before it had drained")
}

// atRisk returns the keys that would be lost with this server, and their spans.
// That includes a move that it has received in full, because that move may have
// committed without its knowing.
func (m *machine) atRisk() (keys int, spans []keyspace.Span) {
	var rows store.Snapshot
	var allKeys int
	m.view(func(s *state) {
		rows, allKeys, spans = s.store.Snapshot(), s.store.Stats().Keys, s.heldSpans()
		for _, move := range s.received() {
			spans = append(spans, move.Spans...)
		}
	})
	defer rows.Close()
	keys, err := store.CountKeys(rows, spans)
	if err != nil {
		return allKeys, spans // Too high a count is better than a hidden loss.
	}
	return keys, spans
}

func (m *machine) hasNothingToLose() (nothing bool) {
	m.view(func(s *state) {
		noSpans := s.holdings.Len() == 0 && len(s.incoming) == 0
		noData := s.store.Stats().Rows == 0 && len(s.dedup) == 0
		nothing = noSpans || noData
	})
	return nothing
}
