package server

import (
	"context"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// receive stages a chunk in its turn, since the sender has a few on their way.
func (s *Server) receive(ctx context.Context, chunk *protocol.Chunk) (protocol.Message, error) {
	if s.exiting.Load() {
		return nil, protocol.Refuse(protocol.Invalid, "it is shutting down")
	}
	s.catchUp(ctx, chunk.Move)
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	_ = s.stagings.Until(waiting, func() bool { return !s.state.early(chunk) })
	defer s.stagings.Notify()
	return s.log.Propose(ctx, chunk)
}

func (s *state) early(chunk *protocol.Chunk) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	staged := s.incoming[chunk.Move]
	return staged != nil && staged.overtakenBy(chunk)
}

// staging is an incoming move. Its keys go straight into the store, where no
// request can reach them, so that installing them takes no time.
type staging struct {
	spans    keyspace.Map[struct{}]
	tally    protocol.Tally
	keys     int
	complete bool
}

// stage applies the next chunk of a move that is open here.
func (s *state) stage(chunk *protocol.Chunk) error {
	staged := s.incoming[chunk.Move]
	switch {
	case staged == nil || chunk.Receiver != s.id:
		return protocol.Refuse(protocol.Busy, "the receiver does not see move %d open", chunk.Move)
	case chunk.Tally == staged.tally || chunk.Tally.Chunks < staged.tally.Chunks:
		return nil // A retry, whose first copy arrived.
	case staged.overtakenBy(chunk):
		return protocol.Refuse(protocol.Busy, "chunk %d has overtaken another", chunk.Tally.Chunks)
	case staged.tally.Chunks == 0 && s.unswept(staged):
		// Keys left from an earlier stay must not come back to life.
		return protocol.Refuse(protocol.Busy, "the receiver is still deleting its old copy")
	case staged.complete || chunk.Tally != staged.tally.Add(chunk) || !staged.covers(chunk):
		return protocol.Refuse(protocol.Invalid, "chunk %d does not follow from the %d before it", chunk.Tally.Chunks, staged.tally.Chunks)
	}
	before := s.store.len()
	for _, item := range chunk.Rows {
		s.store.put(item)
	}
	for _, key := range chunk.Deleted {
		s.store.delete(key)
	}
	// A receipt is true whether or not the move commits, so it needs no staging.
	for _, inherited := range chunk.DedupRecords {
		s.receipts.merge(inherited, protocol.InheritedRecord)
	}
	staged.keys += s.store.len() - before
	staged.tally, staged.complete = chunk.Tally, chunk.Last
	return nil
}

func (s *state) unswept(staged *staging) bool {
	for span := range staged.spans.All() {
		for range s.unwanted.Within(span) {
			return true
		}
	}
	return false
}

func (staged *staging) overtakenBy(chunk *protocol.Chunk) bool {
	return !staged.complete && chunk.Tally.Chunks > staged.tally.Chunks+1
}

// covers reports whether chunk keeps to the move's spans.
func (staged *staging) covers(chunk *protocol.Chunk) bool {
	for _, item := range chunk.Rows {
		if _, ok := staged.spans.At(item.Key); !ok {
			return false
		}
	}
	for _, key := range chunk.Deleted {
		if _, ok := staged.spans.At(key); !ok {
			return false
		}
	}
	return true
}
