package client

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

const watchInterval = 100 * time.Millisecond // between looks at the config

// An Event is news of the cluster: a configuration, or what one member of a
// group says of itself. A lone server is a group of one.
type Event struct {
	Config uint64 // the number of a new configuration; the rest is then empty

	Group    string // a server's name, or "controller"
	Member   string // its address
	Term     uint64
	Role     string // "leader", "follower", "candidate" or "unreachable"
	Leader   string // the leader's address, if the member knows it
	ReadOnly bool   // the member takes no writes
}

// Watch yields the current configuration and an event for every member, and
// then each change, until ctx ends or the client is closed. A slow reader gets
// only the latest event of each member.
func (c *ShardKvClient) Watch(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		ctx, cancel := context.WithCancel(ctx)
		w := &watcher{client: c, following: map[source]context.CancelFunc{}}
		defer w.running.Wait()
		defer cancel()
		w.running.Go(func() {
			defer cancel()
			w.followConfig(ctx)
		})
		for {
			var event Event
			if w.news.Until(ctx, func() bool { return w.take(&event) }) != nil || !yield(event) {
				return
			}
		}
	}
}

type source struct{ group, member string }

type watcher struct {
	client    *ShardKvClient
	following map[source]context.CancelFunc
	running   sync.WaitGroup
	news      trigger.Signal

	mu      sync.Mutex
	pending []Event // at most one from each source
}

func (w *watcher) post(event Event) {
	defer w.news.Notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = slices.DeleteFunc(w.pending, func(e Event) bool { return e.Group == event.Group && e.Member == event.Member })
	w.pending = append(w.pending, event)
}

func (w *watcher) take(event *Event) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) == 0 {
		return false
	}
	*event, w.pending = w.pending[0], w.pending[1:]
	return true
}

func (w *watcher) followConfig(ctx context.Context) {
	c := w.client
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	c.learnNewer(ctx, c.routes.Load())
	var seen *routes
	controller := c.controllerNow()
	for !c.pool.Closed() {
		if latest := c.routes.Load(); latest != seen {
			seen = latest
			w.post(Event{Config: latest.config.Version.Number})
			w.follow(ctx, append([]protocol.Group{controller}, latest.config.Groups...))
		}
		if now := c.controllerNow(); !slices.Equal(now.Members, controller.Members) {
			controller = now
			w.follow(ctx, append([]protocol.Group{controller}, seen.config.Groups...))
		}
		select {
		case <-ticker.C:
			c.refreshes.Pull()
		case <-ctx.Done():
			return
		}
	}
}

// follow subscribes to the members of groups, and to no others.
func (w *watcher) follow(ctx context.Context, groups []protocol.Group) {
	before := w.following
	w.following = map[source]context.CancelFunc{}
	for _, group := range groups {
		for _, member := range group.Members {
			from := source{cmp.Or(group.Name, controllerGroup), member}
			if before[from] != nil {
				w.following[from] = before[from]
			} else if w.following[from] == nil {
				w.following[from] = w.subscribe(ctx, from)
			}
		}
	}
	for from, unsubscribe := range before {
		if w.following[from] == nil {
			unsubscribe()
		}
	}
}

func (w *watcher) subscribe(ctx context.Context, from source) context.CancelFunc {
	ctx, unsubscribe := context.WithCancel(ctx)
	w.running.Go(func() {
		w.client.pool.Follow(ctx, from.member, func(e protocol.Event) {
			w.post(Event{Group: from.group, Member: from.member, Term: e.Term, Role: e.Role.String(), Leader: e.Leader, ReadOnly: e.ReadOnly})
		})
	})
	return unsubscribe
}
