package cache

import (
	"cmp"
	"context"
	"fmt"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// This file keeps a new or lower capacity from deleting keys, unless the user has
// asked for that. The number of keys cannot tell: a cache may hold too many for a
// moment, and may have stopped just then. So the leader logs its capacity.

// unlimited is the capacity of a server that is no cache. No limit is higher, so a
// limit can be doubled without overflow.
const unlimited = 1 << 60

func (c *Cache) wanted() int64 { return min(cmp.Or(int64(c.Capacity), unlimited), unlimited) }

// earlierCapacity returns the capacity under which the keys were stored, or 0 if that is unknown.
func (c *Cache) earlierCapacity(tail logTail) int64 {
	logged := cmp.Or(tail.capacity, c.logged.Load())
	// A cluster at version 1 logs no capacity, but it does count the evictions.
	if logged == 0 && c.evicted.Load() == 0 && !tail.evicts {
		return unlimited
	}
	return logged
}

func (c *Cache) mayEvict(tail logTail) bool {
	return c.Shrink || c.earlierCapacity(tail) <= c.wanted()
}

// Guard returns an Opener of the same log, which refuses keys that may not be evicted
// and are too many.
func (c *Cache) Guard(open replica.Opener) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		c.logger = member.Logger
		if c.Capacity == 0 {
			return open(member)
		}
		tail := logTail{written: map[string]bool{}}
		member.Unapplied = tail.add
		log, err := open(member)
		if err != nil {
			return nil, err
		}
		excess, err := c.countExcess(tail)
		if err == nil && excess > 0 && !c.mayEvict(tail) {
			err = fmt.Errorf("a capacity of %d would delete %d of the keys in the data directory for good; %s", c.Capacity, excess, c.advice(tail))
		}
		if err != nil {
			log.Close()
			return nil, err
		}
		if excess > 0 {
			c.logger.Warn(fmt.Sprintf("evicting %d keys, to keep a capacity of %d", excess, c.Capacity), "event", "shrinking")
		}
		return log, nil
	}
}

// chooseLimit repeats the Guard's check for a new leader, which may have started with
// few keys and caught up since. Its group needs it, so it keeps the earlier capacity.
func (c *Cache) chooseLimit() int64 {
	var applied logTail // A leader has applied its whole log.
	if c.mayEvict(applied) {
		return c.wanted()
	}
	excess, err := c.countExcess(applied)
	if err == nil && excess <= 0 {
		return c.wanted()
	}
	c.logger.Warn(fmt.Sprintf("ignoring a capacity of %d, which would delete %d of the group's keys for good; %s", c.Capacity, excess, c.advice(applied)), "event", "capacity-ignored")
	return c.earlierCapacity(applied)
}

func (c *Cache) advice(tail logTail) string {
	if earlier := c.earlierCapacity(tail); earlier != unlimited {
		return fmt.Sprintf("put back --capacity %d, or add --shrink to evict them", earlier)
	}
	return "drop --capacity, or add --shrink to evict them"
}

// logLimit logs the leader's capacity, if that is news and every member can read it.
func (c *Cache) logLimit(ctx context.Context) error {
	limit := c.limit.Load()
	if c.Version() == protocol.Version1 || limit == c.earlierCapacity(logTail{}) {
		return nil
	}
	_, err := c.host.Log().Propose(ctx, &protocol.Evict{Capacity: uint64(limit)})
	return err
}

// logRaiseFirst keeps writes behind the news of a higher capacity. After a crash between
// the two, their keys would seem to have been stored under the lower one.
func (c *Cache) logRaiseFirst(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if c.limit.Load() > c.earlierCapacity(logTail{}) {
			switch request.(type) {
			case *protocol.Write, *protocol.CommitTxn, *protocol.FinishTxn, *protocol.Chunk:
				if err := c.logLimit(ctx); err != nil {
					return nil, err
				}
			}
		}
		return next(ctx, request)
	}
}

// A logTail is what the last commands of a group's log would do. A member that
// starts does not yet know whether those were committed.
type logTail struct {
	written  map[string]bool
	evicts   bool
	capacity int64 // the last, or 0
}

func (t *logTail) add(command protocol.Message) {
	switch c := command.(type) {
	case *protocol.Evict:
		t.evicts = true
		t.capacity = cmp.Or(int64(c.Capacity), t.capacity)
	case *protocol.Write:
		if c.Op == protocol.Delete || c.Op == protocol.Release {
			return
		}
		for _, key := range c.Keys {
			t.written[key] = true
		}
	}
}

// countExcess returns how many keys are over the capacity. Orphaned keys do not count.
func (c *Cache) countExcess(tail logTail) (excess int, err error) {
	c.host.View(func(s ext.State) {
		keys := s.KeyCount()
		if s.Collecting() {
			keys, err = store.CountKeys(s.Store(), s.HeldSpans())
		}
		stored := storedIn(s)
		for key := range tail.written {
			if !stored(s.Config().Placement.Place(key)) {
				keys++
			}
		}
		excess = keys - c.Capacity
	})
	return excess, err
}
