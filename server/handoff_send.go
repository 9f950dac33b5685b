package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// This file is the sender's side of a move, and handoff_receive.go is the receiver's.
//
//	phase      at the sender                      at the receiver
//	copying    served; changed rows are noted     staged, not served
//	frozen     not served                         staged, not served
//	committed  not held; deleted                  served
//	aborted    served again                       deleted
//
// The controller decides between the last two, and a server enters them only by
// applying a config. So at no moment do both servers serve a key.
//
// The sender holds no lock while it calls anyone, so two servers can swap shards.

const (
	// These say how long one chunk may keep failing. The second is shorter, because
	// clients are waiting while the spans are frozen.
	copyTimeout   = 5 * time.Second
	frozenTimeout = time.Second
)

var errMoveClosed = protocol.Refuse(protocol.Invalid, "the controller closed the move")

// handOff gives the move's spans to their new owner. Clients wait only between
// the freeze and the commit.
func (s *Server) handOff(ctx context.Context, t *transfer) error {
	if err := s.copyWhileServing(ctx, t); err != nil {
		return err
	}
	if err := s.freeze(ctx, t); err != nil {
		return err
	}
	// A write may have come between the last round and the freeze. None can come now.
	if err := s.sendChanges(ctx, t, true); err != nil {
		return err
	}
	return s.commit(ctx, t.move.ID)
}

// moveTo makes one attempt to hand over what this server holds for owner. If
// anything is left, the next poll starts another attempt.
func (s *Server) moveTo(ctx context.Context, owner string) error {
	for _, open := range s.machine.config().Moves {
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
	defer s.senders.forget(move.ID)
	defer s.machine.stopCopy(move.ID)

	err = s.handOff(ctx, t)
	s.throttle.stop(move.ID)
	if err != nil {
		err = errors.Join(err, s.abort(ctx, move.ID))
	}
	if err == nil || ctx.Err() == nil {
		s.logOutcome(t, err)
		s.notify(ctx, move.To)
	}
	return nil
}

// begin asks the controller to open a move, and applies the config that shows it.
func (s *Server) begin(ctx context.Context, owner string) (protocol.OpenMove, error) {
	if err := s.awaitTurn(ctx, owner); err != nil {
		return protocol.OpenMove{}, err
	}
	defer s.senders.turn.Leave()
	begun, err := protocol.Expect[*protocol.Changed](s.callController(ctx, &protocol.Begin{Sender: s.identity(), To: owner}))
	if err == nil || isTurnPending(err) {
		s.senders.noteReceiverUp()
	}
	if err != nil {
		return protocol.OpenMove{}, err
	}
	s.catchUp(ctx, begun.Number)
	move, open := s.machine.outgoing(begun.Number)
	if !open {
		return move, errMoveClosed
	}
	spans := s.machine.config().Placement.Summarize(move.Spans)
	s.logger.Info(fmt.Sprintf("move %d: copying %s to %s, and serving meanwhile", move.ID, spans, owner), "event", "move-begun")
	return move, nil
}

// copyWhileServing sends every row, and then the rows that changed meanwhile. It
// leaves little to be sent during the freeze: throttle.go sees to that.
func (s *Server) copyWhileServing(ctx context.Context, t *transfer) error {
	s.throttle.start(t.move, s.machine.config().Placement)
	everything, err := s.machine.startCopy(t.move.ID)
	if err != nil {
		return err
	}
	if err := t.send(ctx, everything, false); err != nil {
		return err
	}
	for round := 1; !s.throttle.closeIfCaughtUp(ctx, t.move.ID); round++ {
		if behind := s.throttle.beginRound(t.move.ID); round == 1 && behind > chunkBytes {
			s.logger.Info(fmt.Sprintf("move %d: catching up with %d KiB of writes, and slowing further ones if it must", t.move.ID, behind>>10), "event", "move-throttled")
		}
		if err := s.sendChanges(ctx, t, false); err != nil {
			return err
		}
	}
	return nil
}

// freeze stops serving the move's spans.
func (s *Server) freeze(ctx context.Context, t *transfer) error {
	t.frozenAt = time.Now()
	// A receiver that has been slow all along gets more time, or no move to it would end.
	t.chunkTimeout = min(max(frozenTimeout, 2*t.lastChunkTook), copyTimeout)
	_, err := s.log.Propose(ctx, &protocol.Freeze{Move: t.move.ID})
	s.throttle.stop(t.move.ID) // The writes that it held back now wait for the freeze to end.
	return err
}

func (s *Server) sendChanges(ctx context.Context, t *transfer, last bool) error {
	changed, err := s.machine.takeChanges(t.move.ID)
	if err != nil {
		return err
	}
	return t.send(ctx, changed, last)
}

func (s *Server) commit(ctx context.Context, id uint64) error {
	return s.askUntilClosed(ctx, id, &protocol.Commit{Sender: s.identity(), Move: id})
}

func (s *Server) abort(ctx context.Context, id uint64) error {
	return s.askUntilClosed(ctx, id, &protocol.Abort{Sender: s.identity(), Move: id})
}

// askUntilClosed repeats a Commit or an Abort until a config shows the move
// closed. It ignores the reply and has no timeout, because of this race:
//
//  1. The sender asks to commit. The controller does so, and its reply is lost.
//  2. The receiver polls, starts to serve the keys, and accepts a write.
//  3. The sender gives up and unfreezes. It now serves stale values.
func (s *Server) askUntilClosed(ctx context.Context, id uint64, request protocol.Message) error {
	isOpen := func() bool {
		_, open := s.machine.outgoing(id)
		return open
	}
	err := rpc.Retry(ctx, rpc.NeverFinal, func() error {
		if isOpen() {
			_, _ = s.callController(ctx, request)
			_ = s.polls.Await(ctx)
		}
		if isOpen() {
			return errors.New("the move is still open")
		}
		return nil
	})
	if err != nil {
		return ctx.Err()
	}
	return nil
}

// notify saves the receiver the wait for its next poll. Nothing depends on it.
func (s *Server) notify(ctx context.Context, receiver protocol.Group) {
	ctx, cancel := context.WithTimeout(ctx, s.pollInterval/2)
	defer cancel()
	_, _ = s.pool.Call(ctx, receiver, &protocol.Notify{})
	// That was the move's last call. A server may send to hundreds of others in
	// time, and all those idle connections would cost files and timers.
	for _, address := range receiver.Members {
		s.pool.Disconnect(address)
	}
}

// What follows is what those steps do to the sender's state.

// A changeSet is what has been written in a move's spans since it was last sent.
type changeSet struct {
	spans   keyspace.Set
	rows    map[protocol.RowID]struct{}
	callers map[uint64]struct{}
}

func newChangeSet(spans keyspace.Set) *changeSet {
	return &changeSet{spans: spans, rows: map[protocol.RowID]struct{}{}, callers: map[uint64]struct{}{}}
}

// noteChange must follow every change to a row that is served. Without it, a
// write that comes after its row has been copied would be lost at the commit.
func (s *state) noteChange(row protocol.RowID, caller uint64) {
	for _, changes := range s.changes {
		if changes.spans.Has(row.Key) {
			changes.rows[row] = struct{}{}
			changes.callers[caller] = struct{}{}
		}
	}
}

// A delta is what the receiver lacks, as of one instant.
type delta struct {
	store   store.Snapshot
	changed map[protocol.RowID]struct{} // nil means every row of the move
	dedup   dedupTable
}

// startCopy returns the whole of a move. It starts to note changes under the
// same lock, so every write is either in the snapshot or in the change set.
func (m *machine) startCopy(id uint64) (delta, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	move, open := s.outgoing(id)
	if !open {
		return delta{}, errMoveClosed
	}
	s.changes[id] = newChangeSet(keyspace.SetOf(move.Spans))
	// Every caller's record goes along, even one that is about other keys. Its
	// number is what keeps a late copy of an older write from being applied again.
	return delta{store: s.store.Snapshot(), dedup: maps.Clone(s.dedup)}, nil
}

// takeChanges returns what has changed since the last delta.
func (m *machine) takeChanges(id uint64) (delta, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	changes := s.changes[id]
	if _, open := s.outgoing(id); !open || changes == nil {
		return delta{}, errMoveClosed
	}
	s.changes[id] = newChangeSet(changes.spans)
	d := delta{store: s.store.Snapshot(), changed: changes.rows, dedup: dedupTable{}}
	for caller := range changes.callers {
		if last, known := s.dedup[caller]; known {
			d.dedup[caller] = last
		}
	}
	return d, nil
}

func (m *machine) stopCopy(id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.state.changes, id)
}

func (s *state) freeze(id uint64) error {
	// If a config has closed the move already, no later one is sure to come and
	// unfreeze it.
	move, open := s.outgoing(id)
	if !open {
		return errMoveClosed
	}
	for _, span := range move.Spans {
		s.frozen.Set(span, id)
	}
	return nil
}

// outgoing returns a move from this server, if its config shows that move open.
func (s *state) outgoing(id uint64) (protocol.OpenMove, bool) {
	for _, move := range s.config.Moves {
		if move.ID == id && move.From.ID == s.id {
			return move, true
		}
	}
	return protocol.OpenMove{}, false
}

func (m *machine) outgoing(id uint64) (move protocol.OpenMove, open bool) {
	m.view(func(s *state) { move, open = s.outgoing(id) })
	return move, open
}
