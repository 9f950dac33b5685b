package server

import (
	"context"
	"iter"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// evictionBatch is how many keys one logged command evicts.
const evictionBatch = 512

// A cache makes a server evict its least recently used keys. It wraps the
// machine, so a server without a capacity runs none of this. The leader picks
// the victims and logs them, which is how a group agrees.
type cache struct {
	machine
	capacity  int
	recency   *recency
	evictions *trigger.Trigger
	parkedAt  uint64 // the configuration under which recency.parked were
}

func newCache(m machine, capacity int) *cache {
	return &cache{machine: m, capacity: capacity, recency: newRecency(), evictions: trigger.New()}
}

func (c *cache) Apply(command protocol.Message) (protocol.Message, error) {
	reply, err := c.machine.Apply(command)
	if err != nil {
		return nil, err
	}
	switch m := command.(type) {
	case *protocol.Write:
		c.used(m.Keys)
	case *protocol.Evict:
		c.track(func(r *recency) {
			for _, item := range m.Rows {
				c.forgetIfGone(item.Key)
			}
		})
	case *protocol.Chunk:
		c.track(func(r *recency) { c.arrived(m) })
	case *protocol.Assignment, *protocol.CollectGarbage:
		c.track(c.forgetDeparted)
		c.evictions.Pull()
	}
	return reply, nil
}

func (c *cache) Restore(records iter.Seq2[protocol.Message, error]) error {
	err := c.machine.Restore(records)
	c.track(func(r *recency) {
		r.entries, r.queue, r.parked = map[string]*entry{}, nil, nil
		for item := range c.store.within(keyspace.Span{}) {
			r.use(item.Key) // A snapshot has no recency.
		}
	})
	return err
}

func (c *cache) read(r *protocol.Read) (protocol.Message, error) {
	reply, err := c.machine.read(r)
	if err == nil {
		c.used(r.Keys)
	}
	return reply, err
}

// track runs change with the state held still and the recency locked.
func (c *cache) track(change func(*recency)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	c.recency.mu.Lock()
	defer c.recency.mu.Unlock()
	change(c.recency)
}

func (c *cache) used(keys []string) {
	c.track(func(r *recency) {
		for _, key := range c.part.Placement.PlaceAll(keys) {
			if item, stored := c.store.get(key); stored {
				r.use(item.Key)
			} else {
				r.forget(key)
			}
		}
	})
}

func (c *cache) forgetIfGone(key string) {
	if _, stored := c.store.get(key); !stored {
		c.recency.forget(key)
	}
}

// forgetDeparted drops the keys that have moved away, once they are most of them.
func (c *cache) forgetDeparted(r *recency) {
	if len(r.entries) > 2*c.store.len() {
		for key := range r.entries {
			c.forgetIfGone(key)
		}
	}
}

// idleTimes goes with a chunk, so that hot keys stay hot at their next holder.
func (c *cache) idleTimes(items []protocol.Row) []uint64 {
	idle := make([]uint64, len(items))
	c.track(func(r *recency) {
		now := max(r.lastUse, time.Since(r.began))
		for i, item := range items {
			if e := r.entries[item.Key]; e != nil {
				idle[i] = uint64(now - e.used)
			}
		}
	})
	return idle
}

func (c *cache) arrived(chunk *protocol.Chunk) {
	r := c.recency
	for i, item := range chunk.Rows {
		idle := time.Duration(0) // The sender may be no cache.
		if i < len(chunk.Idle) {
			idle = time.Duration(chunk.Idle[i])
		}
		r.forget(item.Key)
		r.set(item.Key, time.Since(r.began)-idle)
	}
	for _, key := range chunk.Deleted {
		r.forget(key)
	}
}

// excess returns how many keys are to go. Those being swept blur the count, so
// it waits for them.
func (c *cache) excess() int {
	if c.unwanted.Len() > 0 {
		return 0
	}
	if c.frozen.Len() > 0 {
		// Frozen keys cannot go, and hot ones should not go in their place.
		return c.unstagedKeys() - 2*c.capacity
	}
	return c.unstagedKeys() - c.capacity
}

// makeRoom is called before a write is answered, so that the capacity holds as
// far as any caller can tell.
func (c *cache) makeRoom(ctx context.Context) {
	c.mu.RLock()
	full := c.excess() > 0
	c.mu.RUnlock()
	if full {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		_ = c.evictions.Await(ctx)
	}
}

// evict is the leader's job.
func (s *Server) evict(ctx context.Context) error {
	for c := s.cache; ; {
		command := &protocol.Evict{}
		var victims []*entry
		c.track(func(*recency) { victims = c.pickVictims(command) })
		if len(victims) == 0 {
			return nil
		}
		_, err := s.log.Propose(ctx, command)
		c.track(func(r *recency) { r.requeue(victims) }) // those that were written meanwhile
		if err != nil {
			return err
		}
	}
}

func (c *cache) pickVictims(command *protocol.Evict) (victims []*entry) {
	r := c.recency
	if c.parkedAt != c.changed {
		r.requeue(r.parked)
		r.parked, c.parkedAt = nil, c.changed
	}
	for wanted := min(c.excess(), evictionBatch); len(victims) < wanted; {
		e := r.oldest()
		if e == nil {
			break
		}
		switch item, stored := c.store.get(e.key); {
		case !stored:
			r.forget(e.key) // It has moved away.
		case c.admit([]string{e.key}) != nil:
			r.parked = append(r.parked, e) // It is staged or frozen.
		default:
			victims, command.Rows = append(victims, e), append(command.Rows, protocol.Row{Key: e.key, Tag: item.Tag})
		}
	}
	return victims
}

// evict deletes each key that is served here and has not been written since it
// was picked.
func (s *state) evict(victims []protocol.Row) {
	for _, victim := range victims {
		if item, stored := s.store.get(victim.Key); stored && item.Tag == victim.Tag && s.admit([]string{item.Key}) == nil {
			s.store.delete(item.Key)
			s.noteChange(item.Key, 0)
			s.evicted++
		}
	}
}
