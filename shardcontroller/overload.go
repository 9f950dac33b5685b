package shardcontroller

import (
	"context"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file keeps the controller quick when much happens at once.
//
// If a ring of 50 servers doubles, 2,500 moves are due. Were they all opened
// together, each Commit would wait behind thousands of other requests, with its
// keys frozen meanwhile. So new moves and large replies take turns, and a Commit
// or a poll never needs a turn.

const (
	maxOpenMoves = 32
	// A receiver that cannot be reached must leave room for the moves to others.
	maxMovesToOneServer = 8
	// A Begin that has waited this long is sent back. That is well before its
	// sender gives up, so no move is opened for a sender that no longer waits.
	longestBeginWait = time.Second
)

var errMovesAhead = protocol.Refuse(protocol.Frozen, "other moves come first")

// begin opens a move once there is room for it.
func (t term) begin(ctx context.Context, r *protocol.Begin) (protocol.Message, error) {
	if !t.isUp(r.To) {
		return nil, protocol.Refuse(protocol.Busy, "it is down")
	}
	if t.cannotWait(ctx, r.Sender.Group) {
		return t.proposeFor(ctx, r.Sender, r)
	}
	waiting, cancel := context.WithTimeout(ctx, longestBeginWait)
	defer cancel()
	if !budget.Park(ctx) || t.beginTurns.Enter(waiting) != nil {
		return nil, errMovesAhead
	}
	defer t.beginTurns.Leave()

	hasRoom := func(s *state) bool { return len(s.moves) < maxOpenMoves }
	if t.state.moveClosed.Until(waiting, func() bool { return read(t.state, hasRoom) }) != nil {
		return nil, errMovesAhead
	}
	if read(t.state, func(s *state) int { return s.countMovesTo(r.To) }) >= maxMovesToOneServer {
		return nil, errMovesAhead
	}
	return t.proposeFor(ctx, r.Sender, r)
}

// cannotWait is true for a server of version 1 that is stopping and has no move
// open. It would take a long wait for a failure, and exit with its keys.
func (t term) cannotWait(ctx context.Context, sender protocol.Group) bool {
	poll, _ := t.presence.last(sender)
	if !poll.Exiting || rpc.CallerVersion(ctx) > protocol.Version1 {
		return false
	}
	return read(t.state, func(s *state) bool { return len(s.movesOf(sender.Name)) == 0 })
}

func (s *state) countMovesTo(name string) (count int) {
	for _, move := range s.moves {
		if move.To.Name == name {
			count++
		}
	}
	return count
}

// readEverything is read for a reply that describes the whole cluster. In a large
// cluster that holds the lock for many milliseconds, so the next such reply first
// leaves the lock to others for just as long.
func (t term) readEverything(ctx context.Context, look func(*state) protocol.Message) (protocol.Message, error) {
	if err := t.readTurns.Enter(ctx); err != nil {
		return nil, err
	}
	began := time.Now()
	reply := read(t.state, look)
	time.AfterFunc(time.Since(began), t.readTurns.Leave)
	return reply, nil
}
