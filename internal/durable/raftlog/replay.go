package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3/raftpb"

	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

// Replayed says how far a stopped member's log went.
type Replayed struct {
	Index, Term uint64 // of its last entry
	Uncertain   int    // the commands at its end that it did not know to be committed
}

// Replay brings a Machine to the end of a stopped member's log, with no group and
// no Raft. It writes nothing. rows is nil for the memory store.
//
// It also applies the entries that are not known to be committed. A member hears of
// a commit only later, so the group may well have acknowledged them.
func Replay(disk wal.Disk, contents wal.Contents, rows Store, member replica.Member) (Replayed, error) {
	snapshot, index, err := openLatest(disk, contents.Snapshot, rows, member)
	if err != nil {
		return Replayed{}, err
	}
	end := Replayed{Index: index}
	if snapshot != nil {
		defer snapshot.Close()
		reader := newRecordReader(snapshot)
		header, err := reader.header(index)
		if err == nil {
			err = member.Machine.Restore(reader.records())
		}
		if err != nil {
			return Replayed{}, fmt.Errorf("snapshot %d: %w", index, err)
		}
		end.Term = header.Term
	}
	for _, e := range contents.Entries {
		if e.Index <= index {
			continue
		}
		end.Index, end.Term = e.Index, e.Term
		if raftpb.EntryType(e.Kind) != raftpb.EntryNormal || len(e.Data) <= proposalIDBytes {
			continue
		}
		command, err := protocol.Decode(e.Data[proposalIDBytes:])
		if err == nil {
			_, err = member.Machine.Apply(command)
		}
		if _, refused := errors.AsType[*protocol.Refusal](err); err != nil && !refused {
			return Replayed{}, fmt.Errorf("entry %d: %w", e.Index, err)
		}
		if e.Index > contents.State.Commit {
			end.Uncertain++
		}
	}
	return end, nil
}

// openLatest returns the newer of the Store's snapshot and the Disk's, or nil if there is none.
func openLatest(disk wal.Disk, onDisk uint64, rows Store, member replica.Member) (snapshot io.ReadCloser, index uint64, err error) {
	if rows != nil {
		saved, rest, savedRows, err := rows.Saved()
		if err != nil {
			return nil, 0, err
		}
		savedRows.Close()
		if saved > 0 && saved >= onDisk {
			member.KeepRows(rows.Rows)
			return io.NopCloser(bytes.NewReader(rest)), saved, nil
		}
		// The member may have stopped while it moved its leader's snapshot into the Store.
		// The file is then still whole.
	}
	if onDisk == 0 {
		return nil, 0, nil
	}
	snapshot, err = disk.OpenSnapshot(onDisk)
	return snapshot, onDisk, err
}
