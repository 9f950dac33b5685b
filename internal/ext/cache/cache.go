// Package cache makes a server evict its least recently used keys, to keep no
// more than a given number. The leader picks the victims and logs them, which is
// how the members of a group agree.
package cache

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

const (
	evictionBatch = 512         // keys in one logged command
	longestWait   = time.Second // of a write, for the eviction that it causes
)

// A Cache is the extension for one server.
type Cache struct {
	Options
	// ExcessBytes, unless it is nil, returns how much memory must be freed, and how much
	// of that each key frees besides its own bytes.
	ExcessBytes func(ext.State) (bytes, perKey int64)

	host   ext.Host
	logger *slog.Logger // set when the log is opened

	// These two are part of the state, so every member has the same.
	evicted atomic.Uint64
	logged  atomic.Int64 // the last capacity in the log, or 0

	limit     atomic.Int64 // the capacity that this member keeps while it leads
	recency   *recency
	evictions *trigger.Trigger
	parkedAt  uint64 // the config under which recency.parked were set aside
}

// Options configure a Cache.
type Options struct {
	// Capacity is how many keys are kept. With 0 the Cache picks no victims. It still applies
	// the evictions in its log, which another member or an earlier run may have put there.
	Capacity int
	// Shrink allows the eviction of keys that were stored under a higher capacity, or none.
	Shrink bool
	// Version returns the cluster's version.
	Version func() uint64
}

// New returns the cache of a server.
func New(host ext.Host, options Options) *Cache {
	c := &Cache{Options: options, host: host, recency: newRecency(), evictions: trigger.New()}
	c.limit.Store(c.wanted())
	return c
}

// Extension returns the server's hooks.
func (c *Cache) Extension() ext.Extension {
	extension := ext.Extension{
		Serve:   c.logRaiseFirst,
		Apply:   c.apply,
		Lead:    c.lead,
		Report:  func(poll *protocol.Poll) { poll.Evictions = c.evicted.Load() },
		Save:    c.save,
		Restore: c.restore,
	}
	if c.Capacity > 0 {
		extension.Serve, extension.Sending = rpc.Chain(c.logRaiseFirst, c.serve), c.addIdleTimes
		extension.OnWrite = c.onWrite
	}
	return extension
}

func (c *Cache) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		if err != nil {
			return nil, err
		}
		switch r := request.(type) {
		case *protocol.Read:
			c.view(func(s ext.State) { c.used(s, r.Keys, storedIn(s)) })
		case *protocol.Write:
			if len(r.Edit) > 0 { // It has used its key, even if it only read it.
				c.view(func(s ext.State) { c.used(s, r.Keys, storedIn(s)) })
			}
			c.MakeRoom(ctx)
		case *protocol.CommitTxn, *protocol.FinishTxn:
			c.MakeRoom(ctx)
		}
		return reply, nil
	}
}

func (c *Cache) apply(next ext.Applier) ext.Applier {
	return func(tx ext.Tx, command protocol.Message) (reply protocol.Message, err error) {
		if evict, isEvict := command.(*protocol.Evict); isEvict {
			c.evict(tx, evict.Rows)
			if evict.Capacity != 0 {
				c.logged.Store(int64(evict.Capacity))
			}
			reply = &protocol.Done{}
		} else {
			reply, err = next(tx, command)
		}
		if err == nil && c.Capacity > 0 {
			c.track(tx, command)
		}
		return reply, err
	}
}

// evict deletes each victim that is served here, and has not been written since
// it was picked.
func (c *Cache) evict(tx ext.Tx, victims []protocol.Row) {
	for _, victim := range victims {
		row, stored := tx.Get(victim.ID())
		if stored && row.Tag == victim.Tag && tx.CheckServed(row.Key) == nil && !isLocked(tx, row.Key) {
			tx.Delete(row.ID())
			if deadline := (protocol.RowID{Key: row.Key, Column: protocol.DeadlineColumn}); has(tx, deadline) {
				tx.Delete(deadline)
			}
			c.evicted.Add(1)
		}
	}
}

func has(s ext.State, id protocol.RowID) bool {
	if stats := s.Store().Stats(); stats.Rows == stats.Keys {
		return false // There are only values.
	}
	_, found, _ := s.Store().Get(id)
	return found
}

// isLocked reports whether a transaction counts on the key to stay as it is.
func isLocked(s ext.State, key string) bool {
	return has(s, protocol.RowID{Key: key, Column: protocol.LockColumn})
}

// onWrite hears of every value that comes or goes, by whatever command.
func (c *Cache) onWrite(change store.Change) {
	if change.Row.Column != protocol.ValueColumn {
		return
	}
	r := c.recency
	r.mu.Lock()
	defer r.mu.Unlock()
	if change.Exists {
		r.use(change.Row.Key)
	} else {
		r.forget(change.Row.Key)
	}
}

// track brings the recency up to date with a command that has been applied.
func (c *Cache) track(tx ext.Tx, command protocol.Message) {
	r := c.recency
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := func(key string) bool {
		_, found := tx.Get(protocol.RowID{Key: key})
		return found
	}
	switch m := command.(type) {
	case *protocol.Write:
		if m.Condition != nil { // It has used its key, even if it changed nothing.
			c.used(tx, m.Keys, stored)
		}
	case *protocol.Chunk:
		c.arrived(m)
	case *protocol.Assignment, *protocol.CollectGarbage:
		// Forget the keys that have moved away, once they are most of the entries.
		if len(r.entries) > 2*tx.Store().Stats().Keys {
			for key := range r.entries {
				if !stored(key) {
					r.forget(key)
				}
			}
		}
		c.evictions.Pull()
	}
}

func (c *Cache) save(saved *protocol.ServerState) {
	saved.Evicted, saved.Capacity = c.evicted.Load(), uint64(c.logged.Load())
}

func (c *Cache) restore(s ext.State, saved *protocol.ServerState) error {
	c.evicted.Store(saved.Evicted)
	c.logged.Store(int64(saved.Capacity))
	if c.Capacity == 0 {
		return nil
	}
	r := c.recency
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries, r.queue, r.parked = map[string]*entry{}, nil, nil
	for row, err := range store.Values(s.Store(), keyspace.Span{}) {
		if err != nil {
			return err
		}
		r.use(row.Key) // A snapshot has no recency.
	}
	return nil
}

// view calls look with the state and the recency locked, always in that order.
func (c *Cache) view(look func(ext.State)) {
	c.host.View(func(s ext.State) {
		c.recency.mu.Lock()
		defer c.recency.mu.Unlock()
		look(s)
	})
}

// storedIn takes a key that cannot be read for a stored one, so that it stays evictable.
func storedIn(s ext.State) func(key string) bool {
	return func(key string) bool {
		_, found, err := s.Store().Get(protocol.RowID{Key: key})
		return found || err != nil
	}
}

func (c *Cache) used(s ext.State, keys []string, stored func(key string) bool) {
	for _, key := range s.Config().Placement.PlaceAll(keys) {
		if stored(key) {
			c.recency.use(key)
		} else {
			c.recency.forget(key)
		}
	}
}

// addIdleTimes makes hot keys stay hot at their next holder.
func (c *Cache) addIdleTimes(chunk *protocol.Chunk) {
	r := c.recency
	r.mu.Lock()
	defer r.mu.Unlock()
	now := max(r.lastUse, time.Since(r.began))
	chunk.Idle = make([]uint64, len(chunk.Rows))
	for i, row := range chunk.Rows {
		if e := r.entries[row.Key]; e != nil {
			chunk.Idle[i] = uint64(now - e.used)
		}
	}
}

func (c *Cache) arrived(chunk *protocol.Chunk) {
	r := c.recency
	for i, row := range chunk.Rows {
		if row.Column != protocol.ValueColumn {
			continue
		}
		idle := time.Duration(0) // The sender may be no cache.
		if i < len(chunk.Idle) {
			idle = time.Duration(chunk.Idle[i])
		}
		r.forget(row.Key)
		r.set(row.Key, time.Since(r.began)-idle)
	}
}

// excess returns how many keys are to be evicted.
func (c *Cache) excess(s ext.State) int {
	if s.Collecting() {
		return 0 // Orphaned keys blur the count, so wait until they are gone.
	}
	limit := c.limit.Load()
	for range s.Frozen(keyspace.Span{}) {
		// Frozen keys cannot go, and hot ones should not go in their place.
		limit *= 2
		break
	}
	return int(max(0, int64(s.KeyCount())-limit))
}

// excessBytes is excess for the limit on memory.
func (c *Cache) excessBytes(s ext.State) (bytes, perKey int64) {
	if c.ExcessBytes == nil || s.Collecting() || c.limit.Load() == unlimited {
		return 0, 0
	}
	return c.ExcessBytes(s)
}

// MakeRoom waits a moment for the evictions that are due. It is called before a write
// is answered, so that the capacity holds as far as any caller can tell.
func (c *Cache) MakeRoom(ctx context.Context) {
	var full bool
	c.host.View(func(s ext.State) {
		bytes, _ := c.excessBytes(s)
		full = c.excess(s) > 0 || bytes > 0
	})
	if full {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		_ = c.evictions.Await(ctx)
	}
}

func (c *Cache) lead(ctx context.Context) {
	c.limit.Store(c.chooseLimit())
	if c.Capacity == 0 && c.earlierCapacity(logTail{}) == unlimited {
		return // It has never been a cache.
	}
	// Nothing announces an upgrade, after which the capacity can be logged.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	c.evictions.Pull()
	c.evictions.Serve(ctx, ticker.C, func(ctx context.Context) error {
		if err := c.logLimit(ctx); err != nil {
			return err
		}
		return c.evictExcess(ctx)
	})
}

func (c *Cache) evictExcess(ctx context.Context) error {
	for {
		command := &protocol.Evict{}
		var victims []*entry
		var err error
		c.view(func(s ext.State) { victims, err = c.pickVictims(s, command) })
		if err == nil && len(victims) > 0 {
			_, err = c.host.Log().Propose(ctx, command)
		}
		// A victim that was written meanwhile is still here, and goes back in the queue.
		c.view(func(ext.State) { c.recency.requeue(victims) })
		if err != nil || len(victims) == 0 {
			return err
		}
	}
}

// pickVictims takes entries out of the queue, and adds their keys to command.
func (c *Cache) pickVictims(s ext.State, command *protocol.Evict) (victims []*entry, err error) {
	r := c.recency
	if c.parkedAt != s.ChangedIn() {
		r.requeue(r.parked)
		r.parked, c.parkedAt = nil, s.ChangedIn()
	}
	wanted := c.excess(s)
	bytes, perKey := c.excessBytes(s)
	var locked []*entry
	defer func() { r.requeue(locked) }()
	for len(victims) < evictionBatch && (len(victims) < wanted || bytes > 0) {
		e := r.oldest()
		if e == nil {
			break
		}
		row, stored, err := s.Store().Get(protocol.RowID{Key: e.key})
		switch {
		case err != nil:
			return append(victims, e), err
		case !stored:
			r.forget(e.key) // It has moved away.
		case s.CheckServed(e.key) != nil:
			r.parked = append(r.parked, e) // It is staged or frozen.
		case isLocked(s, e.key):
			locked = append(locked, e)
		default:
			victims = append(victims, e)
			bytes -= int64(row.Size()) + perKey
			command.Rows = append(command.Rows, protocol.Row{Key: e.key, Tag: row.Tag})
		}
	}
	return victims, nil
}
