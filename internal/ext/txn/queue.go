package txn

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"shardkv/internal/ext"
)

// A queue knows which calls are waiting for each key, or are about to lock it.
// Only the leader has any, and they are no part of the state.
type queue struct {
	mu    sync.Mutex
	byKey map[string][]*waiter // in the order of their arrival
}

// A waiter is one call.
type waiter struct {
	keys       []string // placed, once it is in the queue
	age        uint64
	onlyReads  bool
	takesLocks bool
	// holder, if it is set, gives the stamp of the call's own transaction.
	holder func(ext.State) uint64

	woken chan struct{}
}

const youngest = math.MaxUint64

func (q *queue) enter(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byKey == nil {
		q.byKey = map[string][]*waiter{}
	}
	w.woken = make(chan struct{}, 1)
	for _, key := range w.keys {
		q.byKey[key] = append(q.byKey[key], w)
	}
}

func (q *queue) leave(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, key := range w.keys {
		q.byKey[key] = slices.DeleteFunc(q.byKey[key], func(other *waiter) bool { return other == w })
		if len(q.byKey[key]) == 0 {
			delete(q.byKey, key)
		}
		wakeAll(q.byKey[key])
	}
}

// wake is called when a key has been unlocked.
func (q *queue) wake(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wakeAll(q.byKey[key])
}

func wakeAll(waiters []*waiter) {
	for _, w := range waiters {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
}

// isBehindOlder reports whether w would take a lock that an older call is waiting
// for. A call that takes no lock is over at once, and so is in nobody's way.
func (q *queue) isBehindOlder(w *waiter) bool {
	if !w.takesLocks {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(w.keys, func(key string) bool {
		return slices.ContainsFunc(q.byKey[key], func(other *waiter) bool { return other.age < w.age })
	})
}

// sleep waits for news of one of w's keys, and reports whether any came.
func (w *waiter) sleep(ctx context.Context) bool {
	timer := time.NewTimer(lookInterval)
	defer timer.Stop()
	select {
	case <-w.woken:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}
