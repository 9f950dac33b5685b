package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// This file decides when a server begins each of the moves that it owes.

// On a ring, a server may owe keys to hundreds of others. It sends to this many at once.
const maxOutgoingMoves = 4

// errNotOwed says that the keys were given to someone else while their move waited.
var errNotOwed = errors.New("nothing is owed to that server any more")

// isTurnPending reports whether the controller put a move off only because of other moves.
func isTurnPending(err error) bool { return protocol.Refused(err, protocol.Frozen) }

// senders are the goroutines that run moveTo, one for each server that is owed
// something. So a stuck move delays neither polling nor a move to anyone else.
type senders struct {
	running sync.WaitGroup
	turn    trigger.Turnstile // They begin their moves one at a time.

	mu           sync.Mutex
	busy         map[string]bool           // by receiver
	failures     map[string]string         // the last one that was logged, by receiver
	confirmed    map[uint64]protocol.Tally // by move
	receiverUpAt time.Time                 // when a receiver was last known to be there
}

func newSenders() *senders {
	return &senders{turn: trigger.NewTurnstile(), busy: map[string]bool{}, failures: map[string]string{}, confirmed: map[uint64]protocol.Tally{}}
}

// startMoves starts to send whatever this server holds and another owns.
func (s *Server) startMoves(ctx context.Context) {
	owed := s.machine.config().Owed
	s.senders.mu.Lock()
	defer s.senders.mu.Unlock()
	maps.DeleteFunc(s.senders.failures, func(owner, _ string) bool { return !slices.Contains(owed, owner) })
	for _, owner := range owed {
		if s.senders.busy[owner] {
			continue
		}
		s.senders.busy[owner] = true
		s.senders.running.Go(func() {
			err := s.moveTo(ctx, owner)
			isNews := s.senders.finish(owner, err)
			if isNews && ctx.Err() == nil {
				s.logger.Info(fmt.Sprintf("cannot begin a move to %s yet: %v; still serving its ranges", owner, err), "event", "move-blocked")
			}
		})
	}
}

// awaitTurn returns when the move to owner may begin. Leave the turnstile once it has.
func (s *Server) awaitTurn(ctx context.Context, owner string) error {
	if err := s.senders.turn.Enter(ctx); err != nil {
		return err
	}
	err := s.machine.configApplied.Until(ctx, s.machine.hasRoomForMove)
	if err == nil && !slices.Contains(s.machine.config().Owed, owner) {
		err = errNotOwed
	}
	if err != nil {
		s.senders.turn.Leave()
	}
	return err
}

// hasRoomForMove is false during a freeze, since clients are waiting for that
// move to end.
func (m *machine) hasRoomForMove() (room bool) {
	m.view(func(s *state) {
		outgoing := 0
		for _, move := range s.config.Moves {
			if move.From.ID == s.id {
				outgoing++
			}
		}
		room = outgoing < maxOutgoingMoves && s.frozen.Len() == 0
	})
	return room
}

// finish ends an attempt, and reports whether it failed in a new way.
func (s *senders) finish(owner string, failure error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.busy, owner)
	if failure == nil || isTurnPending(failure) || errors.Is(failure, errNotOwed) {
		delete(s.failures, owner)
		return false
	}
	last := s.failures[owner]
	s.failures[owner] = failure.Error()
	return last != failure.Error()
}

func (s *senders) advance(move uint64, tally protocol.Tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed[move] = tally
}

func (s *senders) noteReceiverUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receiverUpAt = time.Now()
}

// sinceReceiverUp returns how long ago a receiver confirmed a chunk, or the
// controller said that one was up.
func (s *senders) sinceReceiverUp() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.receiverUpAt)
}

func (s *senders) forget(move uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.confirmed, move)
}

// progress returns how far each move has come.
func (s *senders) progress() (sent []protocol.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for move, tally := range s.confirmed {
		sent = append(sent, protocol.Progress{Move: move, Tally: tally})
	}
	return sent
}
