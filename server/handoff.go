package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is the sender's side of a move, step by step. It holds no lock
// across any call, so two servers can swap shards.

const (
	// The copy is repeated on the changed keys until one round is this small,
	// or until it is plain that the writers keep pace with it.
	smallRoundBytes = 64 << 10
	maxRounds       = 8

	// How long one chunk may keep failing. Callers are waiting in the second case,
	// which stretches only for a receiver that has been slow all along.
	copyPatience   = 5 * time.Second
	frozenPatience = time.Second
)

// moveTo makes one attempt to hand over what this server holds for owner. If
// anything is left, the next poll starts another.
func (s *Server) moveTo(ctx context.Context, owner string) error {
	for _, open := range s.state.adopted().Moves {
		if open.From.Name == s.name && open.To.Name == owner {
			// Only the process that began a move knows what it has sent.
			s.logger.Info(fmt.Sprintf("move %d: begun before this process took over, so it starts again", open.ID), "event", "move-orphaned")
			return s.abort(ctx, open.ID)
		}
	}
	move, err := s.begin(ctx, owner)
	if err != nil {
		return err
	}
	t := s.newTransfer(move)
	defer s.endTransfer(t)
	if err = s.handOff(ctx, t); err != nil {
		err = errors.Join(err, s.abort(ctx, move.ID))
	}
	if ctx.Err() == nil {
		s.tellOutcome(t, err)
		s.nudge(ctx, move.To)
	}
	return nil
}

// nudge saves the receiver the wait for its next poll.
func (s *Server) nudge(ctx context.Context, receiver protocol.Group) {
	ctx, cancel := context.WithTimeout(ctx, s.pollInterval/2)
	defer cancel()
	_, _ = s.pool.Call(ctx, receiver, &protocol.Notify{})
}

// handOff gives the move's spans to their new owner. Callers wait only between
// freeze and commit.
func (s *Server) handOff(ctx context.Context, t *transfer) error {
	if err := s.copyWhileServing(ctx, t); err != nil {
		return err
	}
	if err := s.freeze(ctx, t); err != nil {
		return err
	}
	if err := s.sendLastChanges(ctx, t); err != nil {
		return err
	}
	return s.commit(ctx, t.move.ID)
}

func (s *Server) begin(ctx context.Context, owner string) (protocol.OpenMove, error) {
	begun, err := protocol.Expect[*protocol.Changed](s.callController(ctx, &protocol.Begin{Sender: s.sender(), To: owner}))
	if err != nil {
		return protocol.OpenMove{}, err
	}
	s.catchUp(ctx, begun.Number)
	move, open := s.state.openMove(begun.Number)
	if !open {
		return move, errMoveClosed
	}
	s.logger.Info(fmt.Sprintf("move %d: copying %s to %s, and serving meanwhile", move.ID, s.state.adopted().Placement.Summarize(move.Spans), owner), "event", "move-begun")
	return move, nil
}

func (s *Server) copyWhileServing(ctx context.Context, t *transfer) error {
	everything, err := s.state.startCopy(t.move.ID)
	if err != nil {
		return err
	}
	if err := t.send(ctx, everything, false); err != nil {
		return err
	}
	for round := 0; round < maxRounds && t.roundBytes > smallRoundBytes; round++ {
		if err := s.sendChanges(ctx, t, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) freeze(ctx context.Context, t *transfer) error {
	t.frozenAt, t.patience = time.Now(), min(max(frozenPatience, 2*t.lastChunkTook), copyPatience)
	_, err := s.log.Propose(ctx, &protocol.Freeze{Move: t.move.ID})
	return err
}

func (s *Server) sendLastChanges(ctx context.Context, t *transfer) error {
	return s.sendChanges(ctx, t, true)
}

func (s *Server) sendChanges(ctx context.Context, t *transfer, last bool) error {
	changed, err := s.state.takeChanges(t.move.ID)
	if err != nil {
		return err
	}
	return t.send(ctx, changed, last)
}

func (s *Server) commit(ctx context.Context, id uint64) error {
	return s.askUntilClosed(ctx, id, &protocol.Commit{Sender: s.sender(), Move: id})
}

func (s *Server) abort(ctx context.Context, id uint64) error {
	return s.askUntilClosed(ctx, id, &protocol.Abort{Sender: s.sender(), Move: id})
}

// askUntilClosed has no time-out, and ignores the reply. A Commit that seems to
// have failed may have won, so a frozen span must wait for a configuration.
func (s *Server) askUntilClosed(ctx context.Context, id uint64, request protocol.Message) error {
	var backoff rpc.Backoff
	for {
		if _, open := s.state.openMove(id); !open {
			return nil
		}
		_, _ = s.callController(ctx, request)
		_ = s.polls.Await(ctx)
		if _, open := s.state.openMove(id); open {
			if err := backoff.Wait(ctx); err != nil {
				return err
			}
		}
	}
}
