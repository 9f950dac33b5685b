package raftlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"shardkv/internal/durable/wal"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

// This file is how snapshots are taken, loaded and sent if the rows are in a Store.
// Between members, a snapshot has the same bytes either way.

// A Store holds a server's latest snapshot in place of a file, and can bring it up to date
// without writing it all again. rest is a snapshot's bytes without its rows.
type Store interface {
	// Saved returns the snapshot, whose index is 0 if there is none. Close its rows.
	Saved() (index uint64, rest []byte, rows store.Snapshot, err error)
	// Rows returns the saved rows, for the Machine to change. Earlier ones stop working.
	Rows() (store.Store, error)
	// Seal must be called between commands. save makes the rows, as they were then, the snapshot.
	Seal() (save func(ctx context.Context, index uint64, rest []byte) error)
	// Replace makes the snapshot that fill reads the saved one. If it is interrupted, there may be none.
	Replace(ctx context.Context, index uint64, fill func(add func(protocol.Row) error) (rest []byte, err error)) error

	// Backlog measures the changes since Seal. At 1, they are worth a snapshot.
	Backlog() (unsealed float64, isSaving bool)
	// Progress is notified when a save has ended.
	Progress() *trigger.Signal
	// Scratch creates a file beside the Store's own. There is one at a time.
	Scratch() (ScratchFile, error)
	// LogBytes is the Options.SnapshotBytes that suits the Store's memory.
	LogBytes() int
}

// placeholder is what the Disk keeps as the snapshot. It cannot be taken for one with no rows.
const placeholder = "This snapshot is in the disk store.\n"

func (l *raftLog) writePlaceholder(index uint64) error {
	return l.options.Disk.WriteSnapshot(index, func(w io.Writer) error {
		_, err := io.WriteString(w, placeholder)
		return err
	})
}

// A disk that cannot keep up must slow the writers, or the changes would fill the memory.
// Proposals wait first, so that a leader's loop is seldom kept from its heartbeats.
const (
	proposalBacklog = 1
	loopBacklog     = 2
)

func (l *raftLog) awaitStore(ctx context.Context, backlog float64) error {
	if l.options.Store == nil {
		return nil
	}
	hasRoom := func() bool {
		unsealed, isSaving := l.options.Store.Backlog()
		return unsealed < backlog || !isSaving
	}
	if !hasRoom() && l.options.Store.Progress().Until(ctx, hasRoom) != nil {
		return protocol.Refuse(protocol.Busy, "%s waits for its disk to catch up", l.Address)
	}
	return nil
}

func (l *raftLog) storeWantsSnapshot() bool {
	if l.options.Store == nil {
		return false
	}
	unsealed, _ := l.options.Store.Backlog()
	return unsealed >= 1
}

// sealStore returns the function that writes a snapshot of the Machine as it is now.
func (l *raftLog) sealStore() snapshotWriter {
	save := l.options.Store.Seal()
	return func(header *protocol.SnapshotHeader, records iter.Seq2[protocol.Message, error]) (int, error) {
		var rest bytes.Buffer
		// Only a stop can fail this, since the records are in memory.
		size, err := writeRecords(l.life, &rest, header, records)
		if err == nil {
			err = save(l.life, header.Index, rest.Bytes())
		}
		if err == nil {
			err = l.writePlaceholder(header.Index)
		}
		return size, err
	}
}

// skipToStore covers a crash after the Store had saved a snapshot, and before the log was cut.
func (l *raftLog) skipToStore(contents *wal.Contents) error {
	index, _, rows, err := l.options.Store.Saved()
	if err != nil {
		return err
	}
	rows.Close()
	if index <= contents.Snapshot {
		return nil
	}
	if index-contents.Snapshot > uint64(len(contents.Entries)) {
		return fmt.Errorf("%s is damaged: its rows are newer than its log; restore a backup, or replace this member", l.options.Disk)
	}
	contents.Entries, contents.Snapshot = contents.Entries[index-contents.Snapshot:], index
	return nil
}

// openRest returns the Disk's current snapshot without its rows. If the snapshot has come as
// a whole file, its rows go into the Store first. The file stays until they are all there.
func (l *raftLog) openRest(index uint64) (io.ReadCloser, error) {
	saved, rest, rows, err := l.options.Store.Saved()
	if err != nil {
		return nil, err
	}
	rows.Close()
	if saved != index {
		if rest, err = l.moveToStore(index); err != nil {
			return nil, fmt.Errorf("cannot load snapshot %d of %s into the disk store: %w; if the store's files are lost, restore a backup, or replace this member", index, l.options.Disk, err)
		}
	}
	return io.NopCloser(bytes.NewReader(rest)), nil
}

func (l *raftLog) moveToStore(index uint64) ([]byte, error) {
	file, err := l.options.Disk.OpenSnapshot(index)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := newRecordReader(file)
	header, err := reader.header(index)
	if err != nil {
		return nil, err
	}
	var rest bytes.Buffer
	err = l.options.Store.Replace(l.life, index, func(add func(protocol.Row) error) ([]byte, error) {
		_, err := writeRecords(l.life, &rest, header, withoutRows(l.life, reader.records(), add))
		return rest.Bytes(), err
	})
	if err != nil {
		return nil, err
	}
	return rest.Bytes(), l.writePlaceholder(index)
}

// withoutRows gives the rows of records to add, and yields what is left.
func withoutRows(ctx context.Context, records iter.Seq2[protocol.Message, error], add func(protocol.Row) error) iter.Seq2[protocol.Message, error] {
	return func(yield func(protocol.Message, error) bool) {
		for record, err := range records {
			if chunk, isChunk := record.(*protocol.Chunk); isChunk && err == nil {
				err = ctx.Err()
				for i := 0; i < len(chunk.Rows) && err == nil; i++ {
					err = add(chunk.Rows[i])
				}
				if err == nil && len(chunk.DedupRecords) == 0 {
					continue
				}
				chunk.Rows = nil
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// openWhole returns the Store's snapshot with its rows, as a follower needs it.
func (l *raftLog) openWhole(index uint64) (io.ReadSeekCloser, error) {
	_, rest, rows, err := l.options.Store.Saved()
	if err != nil {
		return nil, err
	}
	reader := newRecordReader(bytes.NewReader(rest))
	header, err := reader.header(index) // This fails if the Store has gone on. Raft will then ask for that one.
	if err != nil {
		rows.Close()
		return nil, err
	}
	out, in := io.Pipe()
	l.running.Go(func() {
		defer rows.Close()
		_, err := writeRecords(l.life, in, header, withRows(reader.records(), rows))
		in.CloseWithError(err)
	})
	return &stream{PipeReader: out}, nil
}

// withRows yields records, and then rows in Chunks.
func withRows(records iter.Seq2[protocol.Message, error], rows store.Reader) iter.Seq2[protocol.Message, error] {
	return func(yield func(protocol.Message, error) bool) {
		for record, err := range records {
			if !yield(record, err) {
				return
			}
		}
		chunk, size := &protocol.Chunk{}, 0
		for row, err := range rows.Rows(keyspace.Span{}) {
			chunk.Rows = append(chunk.Rows, row)
			if size += row.Size() + protocol.EntryOverhead; size >= pieceBytes || err != nil {
				if !yield(chunk, err) {
					return
				}
				chunk, size = &protocol.Chunk{}, 0
			}
		}
		yield(chunk, nil)
	}
}

// A stream is a snapshot that is made as it is read, so it can be read only in order.
type stream struct {
	*io.PipeReader
	offset int64
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.PipeReader.Read(p)
	s.offset += int64(n)
	return n, err
}

func (s *stream) Seek(offset int64, whence int) (int64, error) {
	if offset != s.offset || whence != io.SeekStart {
		return 0, errors.New("a snapshot of the disk store must be fetched in order")
	}
	return offset, nil
}
