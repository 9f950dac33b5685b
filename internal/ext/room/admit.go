package room

import (
	"context"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/store"
)

// This file decides which commands are proposed. A command keeps its room reserved
// until it has been applied. Otherwise a thousand callers could all see the same
// free megabyte, and each of them fill it.

const (
	// If this many commands of some size would fit, nobody works out what one really needs.
	plenty = 64
	// A full server says so in its log this often.
	warningInterval = time.Minute
)

// Wrap returns an Opener of the same log, which refuses the commands that do not fit.
func (g *Guard) Wrap(open replica.Opener) replica.Opener {
	if !g.isLimited() {
		return open
	}
	return func(member replica.Member) (replica.Log, error) {
		member.OnDisk = func(disk replica.Disk) { g.disk = disk }
		log, err := open.Open(member)
		if err != nil {
			return nil, err
		}
		g.keepSize()
		return guardedLog{log, g}, nil
	}
}

type guardedLog struct {
	replica.Log
	guard *Guard
}

func (l guardedLog) Propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	g := l.guard
	most := g.mostGrowth(command)
	if most == 0 {
		return l.Log.Propose(ctx, command)
	}
	reserved, err := g.reserve(ctx, command, most)
	if err != nil {
		return nil, err
	}
	defer g.reserved.Add(-reserved)
	reply, err := l.Log.Propose(ctx, command)
	if locking, isLock := command.(*protocol.LockKeys); isLock && err == nil && reserved > 0 {
		g.promise(locking.Keys[0].Key, reserved)
	}
	return reply, err
}

// reserve sets aside the room for a command, which needs no more than most.
func (g *Guard) reserve(ctx context.Context, command protocol.Message, most int64) (bytes int64, err error) {
	var limit protocol.Limit
	var fits, mustEvict, collecting bool
	g.host.View(func(s ext.State) {
		stored := g.stored(s)
		var room int64
		room, limit = g.room(stored)
		memory := g.memoryRoom(stored)
		bytes = most
		if most > (min(room, memory)-g.reserved.Load())/plenty {
			bytes, err = g.growth(s, command)
		}
		fits = err == nil && g.take(bytes, room)
		mustEvict = fits && bytes > 0 && g.options.Evict != nil && g.reserved.Load() > memory
		collecting = s.Collecting()
	})
	if fits && !mustEvict {
		return bytes, nil
	}

	// A follower's refusal names the leader, which is of more use to the caller.
	log := g.host.Log()
	if log.Health().Leader != g.host.Addr() {
		if notLeader := log.Confirm(ctx); notLeader != nil {
			err = notLeader
		}
	}
	if err == nil && mustEvict && g.evictFor(ctx, bytes) {
		return bytes, nil
	}
	if fits {
		g.reserved.Add(-bytes)
	}
	_, isChunk := command.(*protocol.Chunk)
	isCrowdedCache := g.options.Evict != nil && limit == protocol.MemoryLimit && bytes <= g.memoryRoom(0)
	switch {
	case err != nil:
		return 0, err
	case isChunk || collecting || isCrowdedCache:
		// Room may be on its way. A move that finds none for some seconds is aborted, and
		// the controller then holds it back.
		return 0, protocol.Refuse(protocol.Busy, "it has no room just now")
	}
	return 0, g.refuse(limit)
}

// take reserves bytes, unless that would reserve more than room in all.
func (g *Guard) take(bytes, room int64) bool {
	for bytes > 0 {
		reserved := g.reserved.Load()
		if reserved+bytes > room {
			return false
		}
		if g.reserved.CompareAndSwap(reserved, reserved+bytes) {
			break
		}
	}
	return true
}

// evictFor reports whether the cache has made room for so many bytes.
func (g *Guard) evictFor(ctx context.Context, bytes int64) (fits bool) {
	g.options.Evict(ctx)
	g.host.View(func(s ext.State) { fits = bytes <= g.memoryRoom(g.stored(s)) })
	return fits
}

func (g *Guard) refuse(limit protocol.Limit) error {
	cause := "has reached its memory limit"
	if limit == protocol.DiskLimit {
		cause = "has nearly filled its disk"
	}
	// A client of the first release knows this code, and does not ask again.
	refusal := protocol.Refuse(protocol.ReadOnly, "%s%s %s; %s", protocol.NoRoom, g.host.Name(), cause, Remedy(limit))
	now, last := time.Now().UnixNano(), g.warnedAt.Load()
	if now-last > int64(warningInterval) && g.warnedAt.CompareAndSwap(last, now) {
		g.options.Logger.Warn("refusing writes that need more room: "+g.host.Name()+" "+cause+"; "+Remedy(limit), "event", "full")
	}
	return refusal
}

// promise keeps a transaction's room reserved until key is unlocked. A transaction
// that has committed must be finished, so a server can refuse it only its locks.
func (g *Guard) promise(key string, bytes int64) {
	g.host.View(func(s ext.State) {
		key = s.Config().Placement.Place(key)
		if _, locked, _ := s.Store().Get(protocol.RowID{Key: key, Column: protocol.LockColumn}); !locked {
			return
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		more := max(0, bytes-g.promises[key]) // A retry asks for the same room again.
		g.promises[key] += more
		g.reserved.Add(more)
	})
}

func (g *Guard) onWrite(change store.Change) {
	if change.Row.Column != protocol.LockColumn || change.Exists {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved.Add(-g.promises[change.Row.Key])
	delete(g.promises, change.Row.Key)
}

// restore forgets the promises, since a snapshot does not say which locks have gone.
func (g *Guard) restore(ext.State, *protocol.ServerState) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, bytes := range g.promises {
		g.reserved.Add(-bytes)
	}
	clear(g.promises)
	return nil
}
