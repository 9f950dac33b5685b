package client

import (
	"context"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

// tickets is a pool of caller IDs. Each has one write in flight, so a server
// needs only one receipt for it.
type tickets struct {
	mu   sync.Mutex
	idle []protocol.RequestID
}

func (t *tickets) take() protocol.RequestID {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(t.idle) - 1
	if last < 0 {
		return protocol.RequestID{Caller: protocol.NewID(), Seq: 1}
	}
	requestID := t.idle[last]
	t.idle = t.idle[:last]
	return requestID
}

func (t *tickets) giveBack(used protocol.RequestID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	used.Seq++
	t.idle = append(t.idle, used)
}

const (
	// A receipt may have the key's old value, so a large one is released at once.
	largeReceiptBytes = 64 << 10
	releaseTimeout    = time.Second
)

// release replaces the receipt of write with a small one, and returns the ticket that this took.
func (c *commands) release(ctx context.Context, write *protocol.Write) protocol.RequestID {
	release := &protocol.Write{RequestID: write.RequestID, Op: protocol.Release, Keys: write.Keys, Values: []string{""}}
	release.RequestID.Seq++
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_ = c.deliver(ctx, writeRequest(release)) // Failing that, the receipt expires.
	return release.RequestID
}
