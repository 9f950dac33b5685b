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
	for l.firstUse.Until(ctx, l.inUse) == nil && rpc.Sleep(ctx, sweepInterval) == nil {
		_ = l.sweep(ctx, l.clock.Now()) // The next sweep tries again.
	}
}

// sweepBeforeScan deletes all that is overdue, so that a scan or a count need not look at deadlines.
func (l *Lifetimes) sweepBeforeScan(ctx context.Context) error {
	now := l.clock.Now()
	if l.earliest.Load() > now {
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
	// Deleted rows slow a search on the disk for a while, so each sweep starts after them.
	defer l.host.View(func(s ext.State) { _ = l.findEarliest(s) })
	from := protocol.Row{Column: protocol.DeadlineColumn, Tag: l.earliest.Load()}
	for more := from.Tag <= now; more && ctx.Err() == nil; {
		command := &protocol.ExpireKeys{Now: now}
		var err error
		l.host.View(func(s ext.State) { from, more, err = pick(s, from, command) })
		if err == nil && len(command.Keys) > 0 {
			_, err = l.host.Log().Propose(ctx, command)
		}
		if err != nil {
			return err
		}
		// A server with no disk never waits in Propose, and would keep a core to itself.
		runtime.Gosched()
	}
	return ctx.Err()
}

// pick adds some overdue keys to command, and returns where to go on.
func pick(s ext.State, from protocol.Row, command *protocol.ExpireKeys) (next protocol.Row, more bool, err error) {
	visited := 0
	for row, err := range s.Store().Extras(from) {
		if err != nil || row.Column != protocol.DeadlineColumn || row.Tag > command.Now {
			return next, false, err
		}
		if visited == sweepBatch {
			return row, true, nil
		}
		visited++
		if mayExpire(s, row.Key) {
			command.Keys = append(command.Keys, row.Key)
		}
	}
	return next, false, nil
}
