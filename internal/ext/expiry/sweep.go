package expiry

import (
	"context"
	"runtime"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file deletes the overdue keys that nobody reads.

const (
	sweepInterval = 100 * time.Millisecond
	// One command deletes this many keys, while calls wait for the state's lock.
	sweepBatch = 256
)

func (l *Lifetimes) lead(ctx context.Context) {
	for l.firstUse.Until(ctx, l.inUse.Load) == nil && rpc.Sleep(ctx, sweepInterval) == nil {
		_ = l.sweep(ctx, l.clock.Now()) // The next sweep tries again.
	}
}

// sweepBeforeScan deletes all that is overdue, so that a scan or a count need not look at deadlines.
func (l *Lifetimes) sweepBeforeScan(ctx context.Context) error {
	if !l.inUse.Load() {
		return nil
	}
	now := l.clock.Now()
	var first entry
	l.host.View(func(ext.State) { first, _ = l.index.Min() })
	if first.deadline > now {
		return nil
	}
	if !budget.Park(ctx) {
		return protocol.Refuse(protocol.Busy, "it is deleting keys that have expired")
	}
	return l.sweep(ctx, now)
}

// sweep deletes the keys that are overdue at a given time, a batch at a time.
func (l *Lifetimes) sweep(ctx context.Context, now uint64) error {
	// A second sweep would only log the same deletions again.
	select {
	case l.sweeping <- struct{}{}:
		defer func() { <-l.sweeping }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for from, more := (entry{}), true; more && ctx.Err() == nil; {
		command := &protocol.ExpireKeys{Now: now}
		l.host.View(func(s ext.State) { from, more = l.pick(s, from, command) })
		if len(command.Keys) == 0 {
			continue
		}
		if _, err := l.host.Log().Propose(ctx, command); err != nil {
			return err
		}
		// A server with no disk never waits in Propose, and would keep a core to itself.
		runtime.Gosched()
	}
	return ctx.Err()
}

// pick adds some overdue keys to command, and returns where to go on.
func (l *Lifetimes) pick(s ext.State, from entry, command *protocol.ExpireKeys) (next entry, more bool) {
	visited := 0
	l.index.AscendRange(from, entry{deadline: command.Now + 1}, func(e entry) bool {
		if visited == sweepBatch {
			next, more = e, true
			return false
		}
		visited++
		if mayExpire(s, e.key) {
			command.Keys = append(command.Keys, e.key)
		}
		return true
	})
	return next, more
}
