package server

import (
	"context"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is the receiver's side of a move. The receiver only stages what it
// is sent. It serves those rows once a config says that the move has committed:
// see updateHoldings.

// An incomingMove is a move to this server. Its rows go straight into the store,
// where no request can reach them, so that the commit has nothing to copy.
type incomingMove struct {
	spans    keyspace.Set
	tally    protocol.Tally // of the chunks that have been staged
	keys     int
	complete bool // The last chunk has been staged.
}

// receiveChunk stages a chunk in its turn.
func (s *Server) receiveChunk(ctx context.Context, chunk *protocol.Chunk) (protocol.Message, error) {
	if s.exiting.Load() {
		return nil, protocol.Refuse(protocol.Invalid, "it is shutting down")
	}
	// The first chunk usually arrives before the config that opens its move.
	s.catchUp(ctx, chunk.Move)

	// The sender has a few chunks on their way, and each is handled by its own
	// goroutine. Waiting here for the earlier ones is quicker than a retry.
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	_ = s.chunkDone.Until(waiting, func() bool { return !s.machine.isEarly(chunk) })
	defer s.chunkDone.Notify()
	return s.log.Propose(ctx, chunk)
}

func (m *machine) isEarly(chunk *protocol.Chunk) (early bool) {
	m.view(func(s *state) {
		move := s.incoming[chunk.Move]
		early = move != nil && move.isEarly(chunk)
	})
	return early
}

// stage applies the next chunk of a move that is open here.
func (s *state) stage(chunk *protocol.Chunk) error {
	move := s.incoming[chunk.Move]
	switch {
	case move == nil || chunk.Receiver != s.id:
		// A delayed chunk of a closed move must not overwrite rows that are now served.
		return protocol.Refuse(protocol.Busy, "the receiver does not see move %d open", chunk.Move)
	case chunk.Tally == move.tally || chunk.Tally.Chunks < move.tally.Chunks:
		// This is a retry whose first copy arrived. Staging it again could undo a later chunk.
		return nil
	case move.isEarly(chunk):
		return protocol.Refuse(protocol.Busy, "chunk %d has overtaken another", chunk.Tally.Chunks)
	case move.tally.Chunks == 0 && s.hasOrphansIn(move):
		// These rows are left over from the last time this server held the span. A key
		// that has been deleted since would come back to life.
		return protocol.Refuse(protocol.Busy, "the receiver is still deleting its old copy")
	case move.complete || chunk.Tally != move.tally.Add(chunk) || !move.covers(chunk):
		return protocol.Refuse(protocol.Invalid, "chunk %d does not follow from the %d before it", chunk.Tally.Chunks, move.tally.Chunks)
	}

	keysBefore := s.batch.Stats().Keys
	for _, row := range chunk.Rows {
		s.batch.Put(row)
	}
	for _, id := range chunk.Deleted {
		s.batch.Delete(id)
	}
	// A record is true whether or not the move commits, so it needs no staging.
	for _, record := range chunk.DedupRecords {
		s.dedup.merge(record, protocol.InheritedRecord)
	}
	move.keys += s.batch.Stats().Keys - keysBefore
	move.tally = chunk.Tally
	move.complete = chunk.Last
	return nil
}

func (s *state) hasOrphansIn(move *incomingMove) bool {
	for span := range move.spans.All() {
		if s.orphaned.Overlaps(span) {
			return true
		}
	}
	return false
}

// isEarly reports whether a chunk that comes before this one has yet to be staged.
func (m *incomingMove) isEarly(chunk *protocol.Chunk) bool {
	return !m.complete && chunk.Tally.Chunks > m.tally.Chunks+1
}

// covers reports whether chunk keeps to the move's spans.
func (m *incomingMove) covers(chunk *protocol.Chunk) bool {
	for _, row := range chunk.Rows {
		if !m.spans.Has(row.Key) {
			return false
		}
	}
	for _, id := range chunk.Deleted {
		if !m.spans.Has(id.Key) {
			return false
		}
	}
	return true
}

// received returns the open moves to this server whose last chunk has been staged.
func (s *state) received() (moves []protocol.OpenMove) {
	for _, open := range s.config.Moves {
		if move := s.incoming[open.ID]; move != nil && move.complete {
			moves = append(moves, open)
		}
	}
	return moves
}
