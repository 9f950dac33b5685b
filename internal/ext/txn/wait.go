package txn

import (
	"context"
	"slices"
	"time"

	"shardkv/internal/budget"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is how a call waits for locks. The rule is called wound-wait: an older
// call aborts a younger transaction that is in its way, and a younger one waits.
// So nobody ever waits in a circle. A transaction keeps its age when it tries
// again, and no lock is given past an older waiter. So everyone's turn comes.

const (
	// After this long a call is refused, and its client asks again.
	longestWait = 5 * time.Second
	// A waiter looks again this often, in case its keys have moved or its wound was lost.
	lookInterval = 250 * time.Millisecond
)

// servePlain answers a Read or a Write.
func (t *Transactions) servePlain(ctx context.Context, request protocol.Message, keys []string, next rpc.Handler) (protocol.Message, error) {
	reply, err := next(ctx, request)
	// A batch does not wait, since the lock may concern only one of its calls. Each comes again alone.
	if !isLocked(err) || protocol.Calls(request) > 1 {
		return reply, err
	}
	_, onlyReads := request.(*protocol.Read)
	w := &waiter{keys: keys, age: t.newAge(), onlyReads: onlyReads}
	return t.whenUnlocked(ctx, w, func() (protocol.Message, error) { return next(ctx, request) })
}

// whenUnlocked calls attempt once no lock is in w's way, and again if one has come since.
func (t *Transactions) whenUnlocked(ctx context.Context, w *waiter, attempt func() (protocol.Message, error)) (protocol.Message, error) {
	peers := t.peers.Load()
	if peers == nil {
		return attempt() // A follower's refusal names the leader.
	}
	t.host.View(func(s ext.State) { w.keys = s.Config().Placement.PlaceAll(w.keys) })
	t.queue.enter(w)
	defer t.queue.leave(w)

	asked := map[uint64]bool{} // by the transaction's stamp
	for began := time.Now(); ctx.Err() == nil; {
		blockers := t.blockers(w)
		if len(blockers) == 0 && !t.queue.isBehindOlder(w) {
			if reply, err := attempt(); !isLocked(err) {
				return reply, err
			}
			continue
		}
		if time.Since(began) > longestWait || !budget.Park(ctx) {
			return nil, refusalFor(blockers)
		}
		younger := slices.IndexFunc(blockers, func(l *lock) bool { return l.Age >= w.age && !asked[l.Txn.Stamp] })
		if younger >= 0 {
			victim := blockers[younger].Txn
			asked[victim.Stamp] = true
			t.Logger.Debug("a call aborts a younger transaction", "event", "txn-wounded")
			t.releaseIfOver(ctx, peers, blockers, victim, true)
		} else if !w.sleep(ctx) {
			clear(asked)
		}
	}
	return nil, refusalFor(nil)
}

// blockers returns the locks that keep w waiting.
func (t *Transactions) blockers(w *waiter) (blockers []*lock) {
	t.host.View(func(s ext.State) {
		if len(t.locks) == 0 || s.CheckServed(w.keys...) != nil {
			return // If a key is not served, the attempt will say why.
		}
		holder := uint64(0)
		if w.holder != nil {
			holder = w.holder(s)
		}
		for _, key := range w.keys {
			if l := t.locks[key]; l != nil && l.Txn.Stamp != holder && (l.MayWrite || !w.onlyReads) {
				blockers = append(blockers, l)
			}
		}
	})
	return blockers
}

func refusalFor(blockers []*lock) error {
	if len(blockers) == 0 {
		return errLocked
	}
	return protocol.Refuse(protocol.Busy, "%s that the server of %.80q has yet to decide or finish", protocol.KeyIsLocked, blockers[0].Txn.Home)
}

// serveSpans answers a Scan or a Count. In a busy span some key is always locked,
// so it waits only for the locks that are older than the call. A transaction
// that locks a key later has not committed when the call begins.
func (t *Transactions) serveSpans(ctx context.Context, request protocol.Message, next rpc.Handler) (protocol.Message, error) {
	for {
		if err := t.host.Log().Confirm(ctx); err != nil {
			return nil, err
		}
		var earlier []*lock
		var changedIn uint64
		t.host.View(func(s ext.State) {
			changedIn = s.ChangedIn()
			for _, l := range t.locks {
				if l.MayWrite {
					earlier = append(earlier, l)
				}
			}
		})
		for {
			reply, err := next(ctx, request)
			if err != nil {
				return nil, err
			}
			var keysArrived bool // They may have brought locks.
			t.host.View(func(s ext.State) { keysArrived = s.ChangedIn() != changedIn })
			if keysArrived {
				break
			}
			var inTheWay []*lock
			earlier = slices.DeleteFunc(earlier, func(l *lock) bool {
				covered := covers(request, reply, l.key)
				if covered {
					inTheWay = append(inTheWay, l)
				}
				return covered
			})
			if len(inTheWay) == 0 {
				return reply, nil
			}
			if err := t.awaitRelease(ctx, inTheWay); err != nil {
				return nil, err
			}
		}
	}
}

// covers reports whether the answer to a Scan or a Count depends on a placed key.
func covers(request, reply protocol.Message, key string) bool {
	if count, isCount := request.(*protocol.Count); isCount {
		return slices.ContainsFunc(count.Spans, func(span keyspace.Span) bool { return span.Contains(key) })
	}
	scan, page := request.(*protocol.Scan), reply.(*protocol.Page)
	inPage := !keyspace.Less(key, scan.From) && (page.Next == "" || keyspace.Less(key, page.Next))
	return inPage && scan.Selection.Contains(page.Placement.Key(key))
}

// awaitRelease waits until each of the locks has gone. It keeps nobody else waiting.
func (t *Transactions) awaitRelease(ctx context.Context, locks []*lock) error {
	began := time.Now()
	for _, l := range locks {
		isHeld := func() (held bool) {
			t.host.View(func(ext.State) { held = t.locks[l.key] != nil && t.locks[l.key].stamp == l.stamp })
			return held
		}
		w := &waiter{keys: []string{l.key}, age: youngest}
		t.queue.enter(w)
		for isHeld() && ctx.Err() == nil && time.Since(began) < longestWait && budget.Park(ctx) {
			w.sleep(ctx)
		}
		t.queue.leave(w)
		if isHeld() {
			return refusalFor([]*lock{l})
		}
	}
	return nil
}
