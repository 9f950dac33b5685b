package cache

import (
	"fmt"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/store"
)

// Guard returns an Opener of the same log. Unless shrink is set, it refuses a log
// whose keys were stored for good and would now be evicted.
func (c *Cache) Guard(open replica.Opener, shrink bool) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		if c.capacity == 0 {
			return open(member)
		}
		tail := logTail{written: map[string]bool{}}
		member.Unapplied = tail.add
		log, err := open(member)
		if err != nil {
			return nil, err
		}
		var excess int
		c.host.View(func(s ext.State) { excess, err = excessAtStart(s, tail, c.capacity) })
		// A directory does not record the capacity, but it does count the evictions. A
		// cache may hold too many keys for a moment, and may have stopped just then.
		wasCache := c.evicted.Load() > 0 || tail.evicts
		if err == nil && excess > 0 && !wasCache && !shrink {
			err = fmt.Errorf("a capacity of %d would delete %d of the keys in the data directory for good; drop --capacity, or add --shrink to evict them", c.capacity, excess)
		}
		if err != nil {
			log.Close()
			return nil, err
		}
		if excess > 0 {
			member.Logger.Warn(fmt.Sprintf("evicting %d keys, to keep a capacity of %d", excess, c.capacity), "event", "shrinking")
		}
		return log, nil
	}
}

// A logTail is what the last commands of a group's log would do. A member that
// starts does not yet know whether those were committed.
type logTail struct {
	written map[string]bool
	evicts  bool
}

func (t *logTail) add(command protocol.Message) {
	switch c := command.(type) {
	case *protocol.Evict:
		t.evicts = true
	case *protocol.Write:
		if c.Op == protocol.Delete || c.Op == protocol.Release {
			return
		}
		for _, key := range c.Keys {
			t.written[key] = true
		}
	}
}

// excessAtStart returns how many keys would be evicted. Orphaned keys do not count.
func excessAtStart(s ext.State, tail logTail, capacity int) (excess int, err error) {
	keys := s.KeyCount()
	if s.Collecting() {
		if keys, err = store.CountKeys(s.Store(), s.HeldSpans()); err != nil {
			return 0, err
		}
	}
	stored := storedIn(s)
	for key := range tail.written {
		if !stored(s.Config().Placement.Place(key)) {
			keys++
		}
	}
	return keys - capacity, nil
}
