package cut

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/trigger"
)

// This file is the pause. Every change to a server is a command that is proposed to
// its log. So one gate in front of the log holds writes, moves, expiry, eviction and
// the finishing of transactions alike.

// Wrap returns an Opener of the same log, with the gate in front of it. A command that
// has passed the gate must not wait for another command, as one does that waits for room.
func (c *Cuts) Wrap(open replica.Opener) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		log, err := open(member)
		if err != nil {
			return nil, err
		}
		return gatedLog{log, c}, nil
	}
}

type gatedLog struct {
	replica.Log
	cuts *Cuts
}

func (l gatedLog) Propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	if l.cuts.gate.enter(ctx) != nil {
		return nil, protocol.Refuse(protocol.Busy, "it has paused for a backup")
	}
	defer l.cuts.gate.leave()
	return l.Log.Propose(ctx, command)
}

// Close drops the cuts first, because the disk store waits for its open snapshots.
func (l gatedLog) Close() {
	l.cuts.dropAll()
	l.Log.Close()
}

// A gate lets commands through unless a cut has paused it. Every write passes
// here, so an open gate takes no lock.
type gate struct {
	pauses  atomic.Int64
	inside  atomic.Int64 // the commands that have entered, and have yet to be answered
	resumed trigger.Signal
	emptied trigger.Signal
}

// enter counts itself before it looks for a pause, and a cut pauses before it looks
// at the count. So at least one of the two sees the other.
func (g *gate) enter(ctx context.Context) error {
	for {
		g.inside.Add(1)
		if g.isOpen() {
			return nil
		}
		g.leave()
		if err := g.resumed.Until(ctx, g.isOpen); err != nil {
			return err
		}
	}
}

func (g *gate) leave() {
	if g.inside.Add(-1) == 0 && !g.isOpen() {
		g.emptied.Notify()
	}
}

func (g *gate) isOpen() bool { return g.pauses.Load() == 0 }

// pause keeps new commands out until resume is called, or the limit has passed.
func (g *gate) pause(limit time.Duration) (resume func()) {
	g.pauses.Add(1)
	end := sync.OnceFunc(func() {
		g.pauses.Add(-1)
		g.resumed.Notify()
	})
	timer := time.AfterFunc(limit, end)
	return func() {
		timer.Stop()
		end()
	}
}

// drain waits for the commands that entered before the pause.
func (g *gate) drain(ctx context.Context) error {
	return g.emptied.Until(ctx, func() bool { return g.inside.Load() == 0 })
}
