package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A Change is news of one key, or the word that a follower has caught up.
type Change struct {
	Key, Value string
	Deleted    bool // The key is gone, by a delete or by expiry.
	// Synced comes once, with no key, after every key that was there at the start.
	Synced bool
}

// Follow yields each key in r, then a Change that is Synced, and from then on the
// changes to those keys. It goes on through moves and elections.
//
// For each key it yields committed states in order, and always comes to the latest.
// It may skip states, and there is no order between keys. It keeps each key's name
// in memory.
//
// It ends with the context's error, or when the client is closed. Until it has synced it
// also fails if a server is unavailable for 10 s. After that it waits for the server.
func (c *ShardKvClient) Follow(ctx context.Context, r Range) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		scan, err := PageRequest{Range: r}.onWire()
		if err == nil {
			f := &follower{client: c, selection: scan.Selection, yield: yield, tags: map[string]uint64{}, feeds: map[string]*feed{}}
			err = f.run(ctx)
		}
		if !errors.Is(err, errFollowerLeft) {
			yield(Change{}, err)
		}
	}
}

var errFollowerLeft = errors.New("the loop over the changes has ended")

// gapInterval is how often a follower asks whether a span with no holder has been given one.
const gapInterval = 250 * time.Millisecond

// A follower turns what the servers say into the differences from what its caller has seen.
type follower struct {
	client    *ShardKvClient
	selection keyspace.Selection
	yield     func(Change, error) bool

	placement keyspace.Placement
	tags      map[string]uint64 // of the placed keys that the caller takes to exist
	feeds     map[string]*feed  // by server
	synced    bool
}

// A feed is the changes from one server.
type feed struct {
	server   protocol.Group
	spans    []keyspace.Span
	bookmark protocol.Bookmark // zero until the spans have been scanned
}

// news is what a feed has found.
type news struct {
	rows    []protocol.Row
	deleted []string
	// If scanned is set, its spans have no other keys than those in present.
	scanned *feed
	present map[string]bool
	err     error // The feed has ended.
}

func (f *follower) run(ctx context.Context) error {
	// A span may have been granted since the client last asked.
	f.client.learnNewer(ctx, f.client.routes.Load())
	for {
		err := f.followConfig(ctx, f.client.routes.Load())
		if ctx.Err() != nil && !errors.Is(err, errFollowerLeft) {
			return ctx.Err()
		}
		if !errors.Is(err, errRegroup) {
			return err
		}
	}
}

// followConfig returns errRegroup when the config has changed. All of its feeds have
// ended by then, so only one feed at a time speaks of a key.
func (f *follower) followConfig(ctx context.Context, known *routes) error {
	f.placement = known.config.Placement
	hasGaps := f.assignFeeds(known)

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	arrived := make(chan news)
	tell := func(n news) bool {
		select {
		case arrived <- n:
			return true
		case <-ctx.Done():
			return false
		}
	}
	unscanned := map[*feed]bool{}
	for _, source := range f.feeds {
		if source.bookmark == (protocol.Bookmark{}) {
			unscanned[source] = true
		}
		mustAnswer := !f.synced
		running.Go(func() { tell(news{err: f.read(ctx, known, source, mustAnswer, tell)}) })
	}
	if hasGaps {
		running.Go(func() { tell(news{err: f.client.awaitNewer(ctx, known)}) })
	}

	for {
		if !f.synced && len(unscanned) == 0 {
			f.synced = true
			if !f.yield(Change{Synced: true}, nil) {
				return errFollowerLeft
			}
		}
		select {
		case n := <-arrived:
			if err := f.pass(n); err != nil {
				return err
			}
			delete(unscanned, n.scanned)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// assignFeeds keeps the bookmark of each server whose spans are as before. It
// reports whether some of the selection has no holder.
func (f *follower) assignFeeds(known *routes) (hasGaps bool) {
	window := f.placement.Window(f.selection)
	if !window.Valid() {
		return true // No key can be selected.
	}
	var held keyspace.Set
	feeds := map[string]*feed{}
	for server, spans := range known.holdings() {
		next := &feed{server: *server}
		for _, span := range spans {
			if part := span.Intersect(window); part.Valid() {
				next.spans = append(next.spans, part)
				held.Set(part, struct{}{})
			}
		}
		if old := f.feeds[server.Name]; old != nil && slices.Equal(old.spans, next.spans) {
			next.bookmark = old.bookmark
		}
		if len(next.spans) > 0 {
			feeds[server.Name] = next
		}
	}
	f.feeds = feeds
	return len(held.Gaps(window)) > 0
}

func (c *ShardKvClient) awaitNewer(ctx context.Context, known *routes) error {
	for rpc.Sleep(ctx, gapInterval) == nil && !c.learnNewer(ctx, known) {
		if c.pool.Closed() {
			return unavailable(ctx, "", rpc.ErrClosed)
		}
	}
	return errRegroup
}

// pass yields what is new to the caller.
func (f *follower) pass(n news) error {
	for _, row := range n.rows {
		if tag, seen := f.tags[row.Key]; !seen || tag != row.Tag {
			f.tags[strings.Clone(row.Key)] = row.Tag
			if !f.yield(Change{Key: f.placement.Key(row.Key), Value: row.Value}, nil) {
				return errFollowerLeft
			}
		}
	}
	if n.scanned != nil {
		for key := range f.tags {
			if !n.present[key] && keyspace.AnyContains(n.scanned.spans, key) {
				n.deleted = append(n.deleted, key)
			}
		}
	}
	for _, key := range n.deleted {
		if _, seen := f.tags[key]; seen {
			delete(f.tags, key)
			if !f.yield(Change{Key: f.placement.Key(key), Deleted: true}, nil) {
				return errFollowerLeft
			}
		}
	}
	return n.err
}

// read runs one feed until it fails. It moves the bookmark on only after the news has been taken.
func (f *follower) read(ctx context.Context, known *routes, source *feed, mustAnswer bool, tell func(news) bool) error {
	for {
		var reply *protocol.Followed
		request := &protocol.Follow{Config: known.config.Version.Number, Selection: f.selection, Spans: source.spans, Since: source.bookmark}
		asking, cancel := context.WithTimeout(ctx, timeoutFor(mustAnswer))
		err := f.client.retryUnlessMoved(asking, known, source.server.Name, func() (err error) {
			reply, err = protocol.Expect[*protocol.Followed](f.client.pool.Call(asking, source.server, request))
			return err
		})
		cancel()
		if err == nil && reply.Afresh {
			// The bookmark is from before the scan, so no change can fall between the two.
			err = f.scan(ctx, source, mustAnswer, tell)
		} else if err == nil && !tell(news{rows: reply.Rows, deleted: reply.Deleted}) {
			return ctx.Err()
		}
		if err == nil {
			source.bookmark, mustAnswer = reply.Bookmark, false
			continue
		}
		mayPass := errors.Is(err, ErrUnavailable) && !f.client.pool.Closed()
		if mustAnswer || !mayPass || rpc.Sleep(ctx, gapInterval) != nil {
			return err
		}
	}
}

// timeoutFor lets a follower that has synced wait long for its turn among many.
func timeoutFor(mustAnswer bool) time.Duration {
	if mustAnswer {
		return defaultTimeout
	}
	return longestRetry
}

func (f *follower) scan(ctx context.Context, source *feed, mustAnswer bool, tell func(news) bool) error {
	present := map[string]bool{}
	for _, span := range source.spans {
		for from := span.Start; span.EndsAfter(from); {
			asking, cancel := context.WithTimeout(ctx, timeoutFor(mustAnswer))
			page, err := f.client.scanStep(asking, protocol.Scan{Selection: f.selection, From: from, Limit: defaultPageKeys, ForFollower: !mustAnswer})
			cancel()
			if err != nil {
				return err
			}
			rows := slices.DeleteFunc(page.Rows, func(row protocol.Row) bool { return !span.Contains(row.Key) })
			for _, row := range rows {
				present[row.Key] = true
			}
			if !tell(news{rows: rows}) {
				return ctx.Err()
			}
			if from = page.Next; from == "" {
				break
			}
		}
	}
	if !tell(news{scanned: source, present: present}) {
		return ctx.Err()
	}
	return nil
}
