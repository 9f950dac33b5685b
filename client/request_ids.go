package client

import (
	"context"
	"maps"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

// requestIDs is a pool of callers. Each caller has one write in flight, so a
// server needs only one deduplication record for it.
type requestIDs struct {
	mu   sync.Mutex
	idle []protocol.RequestID
	// largeRecords has, for each caller, a key at each server that may be keeping
	// the record of one of its large writes.
	largeRecords map[uint64]map[string]string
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

func (p *requestIDs) noteLargeRecords(caller uint64, keys map[string]string) {
	if len(keys) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.largeRecords == nil {
		p.largeRecords = map[uint64]map[string]string{}
	}
	maps.Copy(keys, p.largeRecords[caller])
	p.largeRecords[caller] = keys
}

const (
	// A deduplication record may have the key's old value, so a large one is released at once.
	largeRecordBytes = 64 << 10
	releaseTimeout   = time.Second
	closeTimeout     = 250 * time.Millisecond
)

// release makes a write that does nothing, so that its small deduplication record
// replaces the caller's last one at key's server.
func (c *commands) release(ctx context.Context, id protocol.RequestID, key string) {
	release := &protocol.Write{RequestID: id, Op: protocol.Release, Keys: []string{key}, Values: []string{""}}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_ = c.transport.route(ctx, writeRequest(release)) // Failing that, the record expires.
}

// releaseLargeRecords is called on closing. A record has every key of its write, so
// without this, many short-lived clients would fill the servers with them.
func (c *commands) releaseLargeRecords() {
	p := &c.requestIDs
	p.mu.Lock()
	idle, large := p.idle, p.largeRecords
	p.idle, p.largeRecords = nil, nil
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var releasing sync.WaitGroup
	for _, id := range idle {
		for _, key := range large[id.Caller] {
			releasing.Go(func() { c.release(ctx, id, key) })
		}
	}
	releasing.Wait()
}
