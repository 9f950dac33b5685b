package raftlog

import (
	"io"
	"slices"
	"sync"

	"shardkv/internal/protocol"
)

// offers are the snapshots that followers are fetching.
type offers struct {
	mu   sync.Mutex
	open []*offer
}

type offer struct {
	index uint64
	file  io.ReadSeeker
}

func (o *offers) add(added *offer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open = append(o.open, added)
}

func (o *offers) remove(removed *offer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open = slices.DeleteFunc(o.open, func(other *offer) bool { return other == removed })
}

// read returns the SnapshotPiece at an offset.
func (o *offers) read(index, offset uint64) (protocol.Message, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.open, func(other *offer) bool { return other.index == index })
	if at < 0 {
		return nil, protocol.Refuse(protocol.Busy, "snapshot %d is no longer on offer", index)
	}
	file := o.open[at].file
	if _, err := file.Seek(int64(offset), io.SeekStart); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, pieceBytes))
	return &protocol.SnapshotPiece{Data: string(data)}, err
}
