package cache

import (
	"container/heap"
	"strings"
	"sync"
	"time"
)

// recency knows when each key of a cache was last used. It is no part of the
// state: reads are not logged, so each member has its own.
//
// A use only changes a time. The queue learns of it when the key reaches the
// front, which keeps the order exact and a read cheap.
type recency struct {
	began time.Time

	mu      sync.Mutex
	lastUse time.Duration
	entries map[string]*entry
	queue   queue
	parked  []*entry // could not be evicted under the current config
}

type entry struct {
	key          string
	used, queued time.Duration // since began
	index        int           // in the queue, or -1
}

func newRecency() *recency { return &recency{began: time.Now(), entries: map[string]*entry{}} }

// use marks a key as the most recent.
func (r *recency) use(key string) {
	r.lastUse = max(r.lastUse+1, time.Since(r.began))
	r.set(key, r.lastUse)
}

func (r *recency) set(key string, used time.Duration) {
	e := r.entries[key]
	if e == nil {
		key = strings.Clone(key) // The store's would keep its value alive.
		e = &entry{key: key, queued: used}
		r.entries[key] = e
		heap.Push(&r.queue, e)
	}
	e.used = used
}

func (r *recency) forget(key string) {
	if e := r.entries[key]; e != nil && e.index >= 0 {
		heap.Remove(&r.queue, e.index)
	}
	delete(r.entries, key)
}

// oldest takes the least recently used key out of the queue.
func (r *recency) oldest() *entry {
	for len(r.queue) > 0 {
		e := r.queue[0]
		if e.used > e.queued {
			e.queued = e.used
			heap.Fix(&r.queue, 0)
			continue
		}
		return heap.Pop(&r.queue).(*entry)
	}
	return nil
}

// requeue puts back entries that oldest returned, unless they have been forgotten.
func (r *recency) requeue(entries []*entry) {
	for _, e := range entries {
		if r.entries[e.key] == e {
			heap.Push(&r.queue, e)
		}
	}
}

type queue []*entry

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].queued < q[j].queued }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue) Push(x any) {
	x.(*entry).index = len(*q)
	*q = append(*q, x.(*entry))
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	e.index = -1
	return e
}
