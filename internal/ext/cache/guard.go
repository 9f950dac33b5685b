package cache

import (
	"fmt"

	"shardkv/internal/ext"
	"shardkv/internal/replica"
	"shardkv/internal/store"
)

// Guard returns an Opener of the same log. Unless shrink is set, it refuses a log
// whose keys were stored for good and would now be evicted.
func (c *Cache) Guard(open replica.Opener, shrink bool) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		log, err := open(member)
		if err != nil || c.capacity == 0 {
			return log, err
		}
		var excess int
		c.host.View(func(s ext.State) { excess, err = c.excessAtStart(s) })
		// A directory does not record the capacity, but it does count the evictions. A
		// cache may hold too many keys for a moment, and may have stopped just then.
		wasCache := c.evicted.Load() > 0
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

// excessAtStart is excess, but it does not wait for orphaned keys to be deleted.
func (c *Cache) excessAtStart(s ext.State) (int, error) {
	if !s.Collecting() {
		return c.excess(s), nil
	}
	held, err := store.CountKeys(s.Store(), s.HeldSpans())
	return held - c.capacity, err
}
