package server

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// Snapshot holds the lock only to clone the store, which takes no time.
func (s *state) Snapshot() iter.Seq[protocol.Message] {
	s.mu.Lock()
	defer s.mu.Unlock()
	header, store, receipts := s.header(), s.store.clone(), maps.Clone(s.receipts)
	return func(yield func(protocol.Message) bool) {
		more, chunk, size := yield(header), &protocol.Chunk{}, 0
		grew := func(by int) bool {
			if size += by + entryOverhead; size >= chunkBytes {
				more, chunk, size = more && yield(chunk), &protocol.Chunk{}, 0
			}
			return more
		}
		for item := range store.within(keyspace.Span{}) {
			if chunk.Rows = append(chunk.Rows, item); !grew(len(item.Key) + len(item.Value)) {
				return
			}
		}
		for _, r := range receipts {
			if chunk.DedupRecords = append(chunk.DedupRecords, r.DedupRecord); !grew(receiptBytes(r.DedupRecord)) {
				return
			}
		}
		grew(chunkBytes)
	}
}

func (s *state) header() *protocol.ServerState {
	header := &protocol.ServerState{ID: s.id, Evicted: s.evicted, Assignment: s.part}
	for span, h := range s.holdings.All() {
		if h.lost {
			header.Lost = append(header.Lost, span)
		}
	}
	for span := range s.unwanted.All() {
		header.Orphaned = append(header.Orphaned, span)
	}
	for _, move := range s.part.Moves {
		if staged := s.incoming[move.ID]; staged != nil {
			header.Staged = append(header.Staged, protocol.Staged{Move: move.ID, Tally: staged.tally, Keys: uint64(staged.keys), Complete: staged.complete})
		} else if _, frozen := s.frozen.At(move.Spans[0].Start); frozen {
			header.Frozen = append(header.Frozen, move.ID)
		}
	}
	return header
}

// Restore builds the new state aside, so a damaged snapshot changes nothing.
func (s *state) Restore(records iter.Seq2[protocol.Message, error]) error {
	restored := newState()
	for record, err := range records {
		switch r := record.(type) {
		case *protocol.ServerState:
			restored.restoreHeader(r)
		case *protocol.Chunk:
			for _, item := range r.Rows {
				restored.store.put(item)
			}
			for _, saved := range r.DedupRecords {
				restored.receipts.merge(saved, protocol.OwnRecord)
			}
		case nil:
			return err
		default:
			return fmt.Errorf("%T is no part of a server", record)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents = restored.contents
	return nil
}

// restoreHeader works on an empty state.
func (s *state) restoreHeader(header *protocol.ServerState) {
	s.id, s.part, s.unwanted = header.ID, header.Assignment, spanSet(header.Orphaned)
	s.changed, s.evicted = s.part.Version.Number, header.Evicted
	lost := spanSet(header.Lost)
	for _, h := range s.part.Holdings {
		s.holdings.Set(h.Span, holding{epoch: h.Epoch})
		for span := range lost.Within(h.Span) {
			s.holdings.Set(span, holding{epoch: h.Epoch, lost: true})
		}
	}
	for _, move := range s.part.Moves {
		for _, saved := range header.Staged {
			if saved.Move == move.ID {
				s.incoming[move.ID] = &staging{spanSet(move.Spans), saved.Tally, int(saved.Keys), saved.Complete}
			}
		}
		if slices.Contains(header.Frozen, move.ID) {
			_ = s.freeze(move.ID) // It is open, since the part lists it.
		}
	}
}
