// Package unused keeps the controller from reporting a loss when a server in
// memory dies before it has ever stored a key.
//
// The count of keys in a poll cannot show that, since a write may follow the poll.
// So a server sends the controller a notice before it stores its first key. When a
// process is killed its connections close, and any notice arrives before that. If
// the server is cut off instead, the controller hears neither, and reports a loss.
package unused

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/common"
	"shardkv/internal/budget"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

const (
	// noticeTimeout is how long a server's first write waits for the controller.
	noticeTimeout = 100 * time.Millisecond
	// A connection that closes this soon after a poll was not given up by a server
	// that had been cut off, which would have waited longer.
	suddenDeath = time.Second
)

// Extension returns the hooks of a server in memory that has a controller.
func Extension(host ext.Host) ext.Extension {
	var used, mayStore atomic.Bool
	var changed trigger.Signal
	serve := func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if !mayStore.Load() && bringsKeys(request) {
				used.Store(true)
				changed.Notify()
				budget.Park(ctx) // This is the only such wait, so it goes on without room too.
				if err := changed.Until(ctx, mayStore.Load); err != nil {
					return nil, err
				}
			}
			return next(ctx, request)
		}
	}
	lead := func(ctx context.Context) {
		if changed.Until(ctx, used.Load) != nil {
			return
		}
		goAhead := func() {
			mayStore.Store(true)
			changed.Notify()
		}
		defer goAhead()
		defer time.AfterFunc(noticeTimeout, goAhead).Stop()
		// A controller of version 1 refuses the notice for good, and has no use for it.
		_ = rpc.Retry(ctx, rpc.Permanent, func() error {
			_, err := host.CallController(ctx, &protocol.FirstKey{Server: host.Name()})
			return err
		})
	}
	return ext.Extension{Serve: serve, Lead: lead}
}

func bringsKeys(request protocol.Message) bool {
	switch r := request.(type) {
	case *protocol.Write:
		return true
	case *protocol.Chunk:
		return len(r.Rows) > 0
	}
	return false
}

// A server is one that has stored nothing since it registered with this member.
type server struct {
	id           uint64
	polledAt     time.Time
	stopWatching func() bool
	died         bool
}

type servers struct {
	mu     sync.Mutex
	byName map[string]*server
}

// Serve returns the controller's middleware. version gives the cluster's version.
func Serve(version func() uint64) rpc.Middleware {
	unused := &servers{byName: map[string]*server{}}
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch r := request.(type) {
			case *protocol.Register:
				r.UnusedID = unused.deadID(r.Sender.Group.Name, version())
				reply, err := next(ctx, r)
				if err == nil && r.Sender.Version.Number == 0 && !r.Sender.Durable && rpc.CallerVersion(ctx) > protocol.Version1 {
					unused.add(r.Sender.Group)
				}
				return reply, err
			case *protocol.Leave:
				r.UnusedID = unused.deadID(r.Server, version())
			case *protocol.Poll:
				reply, err := next(ctx, r)
				if err == nil {
					unused.polled(ctx, r)
				}
				return reply, err
			case *protocol.FirstKey:
				unused.remove(r.Server)
				// The notice must reach the leader, which alone answers a Query.
				if _, err := next(ctx, &protocol.Query{}); err != nil {
					return nil, err
				}
				return &protocol.Done{}, nil
			}
			return next(ctx, request)
		}
	}
}

func (s *servers) add(group protocol.Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byName) > 2*common.MaxServers {
		clear(s.byName) // Most of these are gone, and the rest only risk a false report.
	}
	s.byName[group.Name] = &server{id: group.ID, polledAt: time.Now(), stopWatching: func() bool { return false }}
}

func (s *servers) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, name)
}

// polled watches the poll's connection, with which ctx ends.
func (s *servers) polled(ctx context.Context, poll *protocol.Poll) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byName[poll.Sender.Group.Name]
	if known == nil {
		return
	}
	known.stopWatching()
	if poll.Keys > 0 || known.id != poll.Sender.Group.ID {
		delete(s.byName, poll.Sender.Group.Name)
		return
	}
	// The time counts from the poll before this one. If the controller has been
	// paused, this one may have waited for long in the socket.
	since := known.polledAt
	known.polledAt, known.died = time.Now(), false
	known.stopWatching = context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		known.died = time.Since(since) < suddenDeath
	})
}

// deadID returns the ID of the named server if it died unused, and otherwise 0.
func (s *servers) deadID(name string, clusterVersion uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.byName[name]; known != nil && known.died && clusterVersion > protocol.Version1 {
		return known.id
	}
	return 0
}
