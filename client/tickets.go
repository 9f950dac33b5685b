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
	idle []protocol.Ticket
}

func (t *tickets) take() protocol.Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(t.idle) - 1
	if last < 0 {
		return protocol.Ticket{Caller: protocol.NewID(), Seq: 1}
	}
	ticket := t.idle[last]
	t.idle = t.idle[:last]
	return ticket
}

func (t *tickets) giveBack(used protocol.Ticket) {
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
func (c *commands) release(ctx context.Context, write *protocol.Write) protocol.Ticket {
	release := &protocol.Write{Ticket: write.Ticket, Op: protocol.Release, Keys: write.Keys, Values: []string{""}}
	release.Ticket.Seq++
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_ = c.deliver(ctx, writeRequest(release)) // Failing that, the receipt expires.
	return release.Ticket
}
