package server

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
)

// A log on disk saves the whole state now and then, so that it can drop the
// commands before it. Such a snapshot is a ServerState, and then Chunks.

// Snapshot implements replica.Machine. It does not hold the lock while the rows are read.
func (m *machine) Snapshot() (records iter.Seq2[protocol.Message, error], release func()) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	header, dedup := m.state.header(), maps.Clone(m.state.dedup)
	rows := store.NewMemory().Snapshot() // none, if the log keeps them
	if m.openRows == nil {
		rows = m.state.store.Snapshot()
	}
	for _, extension := range m.extensions {
		if extension.Save != nil {
			extension.Save(header)
		}
	}
	records = func(yield func(protocol.Message, error) bool) {
		if !yield(header, nil) {
			return
		}
		chunks := &chunker{emit: func(chunk *protocol.Chunk, _ int) error {
			if !yield(chunk, nil) {
				return errReaderStopped
			}
			return nil
		}}
		if err := addEverything(chunks, rows, dedup); err != nil && !errors.Is(err, errReaderStopped) {
			yield(nil, err)
		}
	}
	return records, rows.Close
}

// snapshotSize is an estimate, which leaves out the deduplication records.
func (m *machine) snapshotSize() int {
	const rowOverhead = 10 // for a row's tag and its lengths
	m.mu.RLock()
	defer m.mu.RUnlock()
	stats := m.state.store.Stats()
	return stats.Bytes + stats.Rows*rowOverhead
}

var errReaderStopped = errors.New("the snapshot's reader has stopped")

func addEverything(chunks *chunker, rows store.Reader, dedup dedupTable) error {
	for row, err := range rows.Rows(keyspace.Span{}) {
		if err != nil {
			return err
		}
		if err := chunks.addRow(row); err != nil {
			return err
		}
	}
	for _, entry := range dedup {
		if err := chunks.addRecord(entry.DedupRecord); err != nil {
			return err
		}
	}
	return chunks.flush()
}

func (s *state) header() *protocol.ServerState {
	header := &protocol.ServerState{ID: s.id, Assignment: s.config, Lost: s.lostSpans(), Orphaned: s.orphaned.Spans()}
	for _, open := range s.config.Moves {
		if move := s.incoming[open.ID]; move != nil {
			header.Staged = append(header.Staged, protocol.Staged{Move: open.ID, Tally: move.tally, Keys: uint64(move.keys), Complete: move.complete})
		} else if s.frozen.Has(open.Spans[0].Start) {
			header.Frozen = append(header.Frozen, open.ID)
		}
	}
	return header
}

func (s *state) lostSpans() (lost []keyspace.Span) {
	for span, h := range s.holdings.All() {
		if h.lost {
			lost = append(lost, span)
		}
	}
	return lost
}

// Restore implements replica.Machine. It builds the new state aside, so a
// damaged snapshot changes nothing.
func (m *machine) Restore(records iter.Seq2[protocol.Message, error]) (err error) {
	restored := newState()
	if m.openRows != nil {
		if restored.store, err = m.openRows(); err != nil {
			return err
		}
	}
	header, err := restored.load(records)
	if err != nil {
		return errors.Join(err, restored.store.Close())
	}
	defer m.configApplied.Notify()
	m.mu.Lock()
	defer m.mu.Unlock()
	err = m.state.store.Close()
	m.state = restored
	for _, extension := range m.extensions {
		if extension.Restore != nil {
			err = errors.Join(err, extension.Restore(lockedState{restored}, header))
		}
	}
	return err
}

// load fills an empty state.
func (s *state) load(records iter.Seq2[protocol.Message, error]) (*protocol.ServerState, error) {
	header := &protocol.ServerState{}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		switch r := record.(type) {
		case *protocol.ServerState:
			header = r
			s.loadHeader(r)
		case *protocol.Chunk:
			if err := s.loadChunk(r); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%T is no part of a server", record)
		}
	}
	return header, nil
}

func (s *state) loadChunk(chunk *protocol.Chunk) error {
	for _, record := range chunk.DedupRecords {
		s.dedup.merge(record, protocol.OwnRecord)
	}
	batch := s.store.NewBatch()
	for _, row := range chunk.Rows {
		batch.Put(row)
	}
	return batch.Commit()
}

func (s *state) loadHeader(header *protocol.ServerState) {
	s.id = header.ID
	s.config = header.Assignment
	s.changedIn = s.config.Version.Number
	s.orphaned = keyspace.SetOf(header.Orphaned)

	lost := keyspace.SetOf(header.Lost)
	for _, h := range s.config.Holdings {
		s.holdings.Set(h.Span, holding{epoch: h.Epoch})
		for span := range lost.Within(h.Span) {
			s.holdings.Set(span, holding{epoch: h.Epoch, lost: true})
		}
	}
	for _, open := range s.config.Moves {
		for _, staged := range header.Staged {
			if staged.Move == open.ID {
				s.incoming[open.ID] = &incomingMove{spans: keyspace.SetOf(open.Spans), tally: staged.Tally, keys: int(staged.Keys), complete: staged.Complete}
			}
		}
		if slices.Contains(header.Frozen, open.ID) {
			_ = s.freeze(open.ID) // It cannot fail, since the config lists the move.
		}
	}
}
