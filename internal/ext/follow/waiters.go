package follow

import (
	"context"
	"slices"
	"sync"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file wakes only the followers that have news. One goroutine looks at the
// new keys for all of them, so a follower of quiet keys costs nearly nothing.

const (
	// The dispatcher rests between two looks. It rests longer if it has many to look for.
	shortestRest  = time.Millisecond
	restPerWaiter = 5 * time.Microsecond
	// For more waiters than this, sorting the keys is quicker than showing each waiter all of them.
	fewWaiters = 16
)

type waiters struct {
	mu  sync.Mutex
	all map[*waiter]struct{}
}

type waiter struct {
	selection keyspace.Selection
	window    keyspace.Span // has every selected key, as it is before it is placed
	next      uint64        // No key before this place in the list is selected.
	woken     chan struct{}
}

// await returns when r may have news, or is due a heartbeat. It returns how far
// into the list the follower can skip.
func (ws *waiters) await(ctx context.Context, r *protocol.Follow, changes *changeList) (next uint64) {
	w := &waiter{selection: r.Selection, window: keyspace.ByRange.Window(r.Selection), next: r.Since.Next, woken: make(chan struct{})}
	ws.mu.Lock()
	if ws.all == nil {
		ws.all = map[*waiter]struct{}{}
	}
	ws.all[w] = struct{}{}
	ws.mu.Unlock()
	if _, end, _ := changes.after(r.Since.Next); end != r.Since.Next {
		changes.grown.Notify() // The dispatcher may have looked just before we came.
	}

	heartbeat := time.NewTimer(heartbeatInterval)
	defer heartbeat.Stop()
	select {
	case <-w.woken:
	case <-heartbeat.C:
	case <-ctx.Done():
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.all, w)
	return w.next
}

// dispatch runs on the leader.
func (f *followers) dispatch(ctx context.Context) {
	defer f.changes.close()
	for f.changes.grown.Until(ctx, f.changes.isOpen.Load) == nil && ctx.Err() == nil {
		grown := f.changes.grown.Next()
		var placement keyspace.Placement
		f.host.View(func(s ext.State) { placement = s.Config().Placement })
		waiting := f.waiters.wakeSome(&f.changes, placement)
		_ = rpc.Sleep(ctx, shortestRest+time.Duration(waiting)*restPerWaiter)
		select {
		case <-grown:
		case <-time.After(idleTimeout):
		case <-ctx.Done():
		}
		if f.changes.isIdle() {
			f.changes.close()
		}
	}
}

// wakeSome returns how many were waiting.
func (ws *waiters) wakeSome(changes *changeList, placement keyspace.Placement) int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	waiting, oldest := len(ws.all), ^uint64(0)
	for w := range ws.all {
		oldest = min(oldest, w.next)
	}
	placed, end, isIntact := changes.after(oldest)
	if waiting == 0 || (isIntact && len(placed) == 0) {
		return waiting
	}
	keys := make([]string, len(placed))
	for i, key := range placed {
		keys[i] = placement.Key(key)
	}
	isSorted := waiting > fewWaiters
	if isSorted {
		slices.SortFunc(keys, keyspace.Compare)
	}

	for w := range ws.all {
		// Some of the keys may be from before the waiter's bookmark. It then wakes for nothing.
		if !isIntact || (w.next < end && w.wantsAny(keys, isSorted)) {
			close(w.woken)
			delete(ws.all, w)
		} else {
			w.next = end
		}
	}
	return waiting
}

func (w *waiter) wantsAny(keys []string, isSorted bool) bool {
	if isSorted {
		start, _ := slices.BinarySearchFunc(keys, w.window.Start, keyspace.Compare)
		keys = keys[start:]
	}
	for _, key := range keys {
		if w.selection.Contains(key) {
			return true
		}
		if isSorted && !w.window.EndsAfter(key) {
			break
		}
	}
	return false
}
