package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// This file makes every move end, however fast its keys are written.
//
// After the first copy, the sender sends what has changed, round after round. If
// clients write faster than the link carries, each round is larger than the last.
// So from the second round on, clients may write one byte for every two that the
// receiver confirms. Each round is then about half the size of the one before. If
// that keeps writes waiting for seconds, they get seven bytes for every eight. The
// move then takes longer, but it still ends.

const (
	// The sender freezes when no more than this is left to send.
	smallRoundBytes = 64 << 10
	// A write that has waited this long gives all writes their larger share.
	overdueWait = 2 * time.Second
	// A client with the default timeout is about to give up, and should hear why.
	longestThrottleWait = 9500 * time.Millisecond
)

var errThrottled = protocol.Refuse(protocol.Busy, "writes are slowed until a move has caught up with them")

// A throttle slows the writes to the spans of a server's outgoing moves.
type throttle struct {
	active  atomic.Bool // There is a quota. Most writes look no further.
	changed trigger.Signal

	mu      sync.Mutex
	quotas  map[uint64]*quota // by move
	overdue int               // writes that have waited for overdueWait
}

// A quota is one move's account of bytes.
type quota struct {
	spans     keyspace.Set
	placement keyspace.Placement

	limited   bool // The first copy is over.
	closed    bool // The freeze is near, so every write waits.
	ended     bool
	requested int // by all writes since the quota was limited
	allowed   int // Writes go ahead in order, until requested has passed this.

	writing int // writes that have gone ahead, and have not finished
	unsent  int // written since the current round began
}

// A claim is one write's place in the queue of one quota.
type claim struct {
	*quota
	place, bytes int
}

func (c claim) isDue() bool { return c.ended || !c.closed && c.place <= c.allowed }

// admit waits until w may be written. Pass its claims to finish afterwards.
func (t *throttle) admit(ctx context.Context, w *protocol.Write, mayWait bool) ([]claim, error) {
	if !t.active.Load() {
		return nil, nil
	}
	t.mu.Lock()
	claims := t.claimsOf(w)
	admitted := enter(claims)
	if !admitted && (!mayWait || !budget.Park(ctx)) {
		t.mu.Unlock()
		return nil, errThrottled
	}
	for _, c := range claims {
		c.request(c.bytes)
	}
	t.mu.Unlock()
	if admitted {
		return claims, nil
	}

	if t.await(ctx, claims, overdueWait) {
		return claims, nil
	}
	t.countOverdue(+1)
	defer t.countOverdue(-1)
	if t.await(ctx, claims, longestThrottleWait-overdueWait) {
		return claims, nil
	}
	return nil, errThrottled
}

// await reports whether the write could go ahead within the limit.
func (t *throttle) await(ctx context.Context, claims []claim, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return t.changed.Until(ctx, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return enter(claims)
	}) == nil
}

func (t *throttle) countOverdue(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.overdue += change
}

// claimsOf returns what w would add to each move.
func (t *throttle) claimsOf(w *protocol.Write) (claims []claim) {
	for _, q := range t.quotas {
		bytes := 0
		for i, key := range q.placement.PlaceAll(w.Keys) {
			if q.spans.Has(key) {
				// The key is sent twice: with its row, and in the deduplication record.
				bytes += 2*(len(key)+protocol.EntryOverhead) + len(w.Values[i])
			}
		}
		if bytes > 0 {
			claims = append(claims, claim{quota: q, place: q.requested, bytes: bytes})
		}
	}
	return claims
}

// enter lets a write go ahead if all its claims are due.
func enter(claims []claim) bool {
	for _, c := range claims {
		if !c.isDue() {
			return false
		}
	}
	for _, c := range claims {
		c.writing++
	}
	return true
}

func (q *quota) request(bytes int) {
	if q.limited {
		q.requested += bytes
	}
}

// finish accounts for a write that has been made. results is nil if it failed.
func (t *throttle) finish(claims []claim, results *protocol.Results) {
	if len(claims) == 0 {
		return
	}
	// An Append sends the whole value again, and a Delete's record has the old one.
	// Only now are their sizes known.
	extra := 0
	if results != nil && len(results.Results) == 1 {
		extra = int(results.Results[0].Size) + len(results.Results[0].Value)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range claims {
		c.request(extra)
		c.unsent += c.bytes + extra
		c.writing--
		if c.closed {
			t.changed.Notify()
		}
	}
}

// The rest is for the sender of a move.

// change edits a move's quota, and wakes the writes that wait.
func (t *throttle) change(move uint64, edit func(*quota)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.quotas[move]; q != nil {
		edit(q)
		t.changed.Notify()
	}
}

// start begins to count what is written in the move's spans.
func (t *throttle) start(move protocol.OpenMove, placement keyspace.Placement) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.quotas == nil {
		t.quotas = map[uint64]*quota{}
	}
	t.quotas[move.ID] = &quota{spans: keyspace.SetOf(move.Spans), placement: placement, allowed: smallRoundBytes}
	t.active.Store(true)
}

// beginRound is called just before the changes are taken. It returns their size.
func (t *throttle) beginRound(move uint64) (bytes int) {
	t.change(move, func(q *quota) {
		bytes = q.unsent
		q.limited, q.unsent = true, 0
	})
	return bytes
}

// confirmed lets more be written, now that the receiver has these bytes.
func (t *throttle) confirmed(move uint64, bytes int) {
	t.change(move, func(q *quota) {
		switch {
		case !q.limited:
		case t.overdue > 0:
			q.allowed += bytes * 7 / 8
		default:
			q.allowed += bytes / 2
		}
	})
}

// closeIfCaughtUp reports whether little is left to send. If so, it holds further
// writes back until stop, so that little is still left at the freeze.
func (t *throttle) closeIfCaughtUp(ctx context.Context, move uint64) (caughtUp bool) {
	t.change(move, func(q *quota) { q.closed = q.unsent <= smallRoundBytes })
	// A write that has already gone ahead may turn out to be large.
	_ = t.changed.Until(ctx, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		q := t.quotas[move]
		return !q.closed || q.writing == 0
	})
	t.change(move, func(q *quota) {
		q.closed = q.closed && q.unsent <= smallRoundBytes
		caughtUp = q.closed
	})
	return caughtUp
}

// stop lets every write go ahead. It is harmless to repeat.
func (t *throttle) stop(move uint64) {
	t.change(move, func(q *quota) {
		q.ended = true
		delete(t.quotas, move)
		t.active.Store(len(t.quotas) > 0)
	})
}
