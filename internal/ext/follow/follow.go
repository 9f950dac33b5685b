// Package follow tells followers which keys have changed. The client's side is in
// client/ext_follow.go.
//
// A writer only adds its key to one list, however many followers there are. A
// follower keeps a bookmark in that list, and asks for what has come after it. It is
// sent those keys' present values, so it may skip states and never goes back. The
// server remembers nothing about a follower between two requests.
//
// The list is short, and is no part of the replicated state. After a move or an
// election, or if the follower has fallen off the list's end, the follower is told
// to scan afresh.
package follow

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"shardkv/internal/budget"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A follower with no news is answered after this long. Its next request finds out
// whether this server still leads, and still holds the spans.
const heartbeatInterval = time.Second

// All followers together get only so much of a server's time. When that is used up they
// wait, and so skip more states. A unit of work is about one row of a reply.
const (
	workPerSecond = 50_000
	workBurst     = 10_000
	workPerReply  = 25
	// Passing over this many keys of the list is one unit, and so is this many repeats of a key.
	keysPerWork, repeatsPerWork = 64, 4
	keysPerReply                = 32 << 10 // of the list
)

type followers struct {
	host    ext.Host
	changes changeList
	waiters waiters
	work    *rate.Limiter
}

// Extension returns the extension for host.
func Extension(host ext.Host) ext.Extension {
	f := &followers{host: host, work: rate.NewLimiter(workPerSecond, workBurst)}
	serve := func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch r := request.(type) {
			case *protocol.Follow:
				return f.serve(ctx, r)
			case *protocol.Scan:
				if r.ForFollower {
					return f.serveScan(ctx, r, next)
				}
			}
			return next(ctx, request)
		}
	}
	restore := func(ext.State, *protocol.ServerState) error {
		f.changes.close()
		return nil
	}
	return ext.Extension{Serve: serve, OnWrite: f.changes.onWrite, Restore: restore, Lead: f.dispatch}
}

func (f *followers) serve(ctx context.Context, r *protocol.Follow) (protocol.Message, error) {
	if !budget.Park(ctx) {
		return nil, protocol.Refuse(protocol.Busy, "too many requests are waiting")
	}
	if !f.changes.isOpen.Load() {
		// Only a leader closes an idle list, so no other member may open one.
		if err := f.host.Log().Confirm(ctx); err != nil {
			return nil, err
		}
	}
	reply, err := f.collect(ctx, r)
	if err != nil {
		return nil, err
	}
	if reply.Afresh || len(reply.Rows)+len(reply.Deleted) > 0 {
		return reply, nil
	}
	r.Since = reply.Bookmark
	r.Since.Next = f.waiters.await(ctx, r, &f.changes)
	if reply, err = f.collect(ctx, r); err != nil {
		return nil, err
	}
	return reply, nil
}

// serveScan makes a follower that has fallen behind catch up within the same share of time.
func (f *followers) serveScan(ctx context.Context, r *protocol.Scan, next rpc.Handler) (protocol.Message, error) {
	page, err := protocol.Expect[*protocol.Page](next(ctx, r))
	if err == nil {
		err = f.awaitTurn(ctx, len(page.Rows))
	}
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (f *followers) awaitTurn(ctx context.Context, work int) error {
	if !budget.Park(ctx) || f.work.WaitN(ctx, min(workBurst, workPerReply+work)) != nil {
		return protocol.Refuse(protocol.Busy, "it has too many followers")
	}
	return nil
}

// collect returns the selected keys that have changed since the bookmark, or the first of them.
func (f *followers) collect(ctx context.Context, r *protocol.Follow) (*protocol.Followed, error) {
	keys, list, end, isIntact := f.changes.since(r.Since)
	var placement keyspace.Placement
	f.host.View(func(s ext.State) { placement = s.Config().Placement })
	if len(keys) > keysPerReply {
		keys, end = keys[:keysPerReply], r.Since.Next+keysPerReply
	}
	wanted, repeats := pick(keys, r, placement)
	if len(wanted) > 0 || len(keys) > keysPerWork {
		if err := f.awaitTurn(ctx, len(wanted)+repeats/repeatsPerWork+len(keys)/keysPerWork); err != nil {
			return nil, err
		}
	}

	return protocol.Expect[*protocol.Followed](f.host.ServeView(ctx, r.Config, func(s ext.State) (protocol.Message, error) {
		// Only a config changes what is held, but a freeze can come at any time.
		// A frozen span's next holder may have newer values.
		if s.ChangedIn() != r.Since.ChangedIn || !isIntact || isAnyFrozen(s) {
			if err := ext.CheckSpansServed(s, r.Spans); err != nil {
				return nil, err
			}
		}
		reply := &protocol.Followed{Bookmark: protocol.Bookmark{List: list, ChangedIn: s.ChangedIn(), Next: end}}
		// A span that has been away and come back has changes that are not in the list.
		if reply.Afresh = !isIntact || s.ChangedIn() != r.Since.ChangedIn; reply.Afresh {
			return reply, nil
		}
		size := 0
		for i, offset := range wanted {
			if i == ext.RowsPerView || size >= protocol.PageBytes {
				reply.Bookmark.Next = r.Since.Next + uint64(offset)
				break
			}
			row, found, err := s.Store().Get(protocol.RowID{Key: keys[offset]})
			if err != nil {
				return nil, err
			}
			if found {
				reply.Rows = append(reply.Rows, row)
			} else {
				reply.Deleted = append(reply.Deleted, keys[offset])
			}
			size += len(keys[offset]) + len(row.Value)
		}
		return reply, nil
	}))
}

// pick returns where each key that the follower wants is first found. It stops at
// one more than a reply can have.
func pick(keys []string, r *protocol.Follow, placement keyspace.Placement) (offsets []int, repeats int) {
	if len(keys) == 0 {
		return nil, 0
	}
	seen := map[string]bool{}
	for i, key := range keys {
		if !r.Selection.Contains(placement.Key(key)) {
			continue
		}
		if seen[key] {
			repeats++
		} else if keyspace.AnyContains(r.Spans, key) {
			seen[key] = true
			if offsets = append(offsets, i); len(offsets) > ext.RowsPerView {
				break
			}
		}
	}
	return offsets, repeats
}

func isAnyFrozen(s ext.State) bool {
	for range s.Frozen(keyspace.Span{}) {
		return true
	}
	return false
}
