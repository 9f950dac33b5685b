package client

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

// requestIDs is a pool of callers. Each caller has one write in flight, so a
// server needs only one deduplication record for it.
type requestIDs struct {
	mu   sync.Mutex
	idle []protocol.RequestID
}

func (p *requestIDs) take() protocol.RequestID {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return protocol.RequestID{Caller: protocol.NewID(), Seq: 1}
	}
	requestID := p.idle[last]
	p.idle = p.idle[:last]
	return requestID
}

func (p *requestIDs) giveBack(used protocol.RequestID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	used.Seq++
	p.idle = append(p.idle, used)
}

const (
	// A deduplication record may have the key's old value, so a large one is released at once.
	largeRecordBytes = 64 << 10
	releaseTimeout   = time.Second
)

// release replaces the deduplication record of write with a small one. It returns
// the request ID that this used.
func (c *commands) release(ctx context.Context, write *protocol.Write) protocol.RequestID {
	release := &protocol.Write{RequestID: write.RequestID, Op: protocol.Release, Keys: write.Keys, Values: []string{""}}
	release.RequestID.Seq++
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_ = c.transport.route(ctx, writeRequest(release)) // Failing that, the record expires.
	return release.RequestID
}
