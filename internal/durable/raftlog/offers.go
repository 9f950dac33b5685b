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
	for _, offered := range o.open {
		// Each follower has an offer of its own, and a stream can go on only from where it is.
		if offered.index != index {
			continue
		}
		if _, err := offered.file.Seek(int64(offset), io.SeekStart); err == nil {
			data, err := io.ReadAll(io.LimitReader(offered.file, pieceBytes))
			return &protocol.SnapshotPiece{Data: string(data)}, err
		}
	}
	return nil, protocol.Refuse(protocol.Busy, "snapshot %d is no longer on offer", index)
}
