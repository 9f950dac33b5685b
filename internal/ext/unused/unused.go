// Package unused keeps the controller from reporting a loss when a server in
// memory dies before it has ever stored a key.
//
// The count of keys in a poll cannot show that, since a write may follow the poll.
// So a server sends the controller a notice before it stores its first key. When a
// process is killed its connections close, and any notice arrives before that. If
// the server is cut off instead, the controller hears neither, and reports a loss.
//
// One case gets past this: something between the two closes the connection and
// keeps them apart, while the server lives on and takes its first write.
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
				if !host.Serving() {
					return nil, protocol.Refuse(protocol.Busy, "it is starting") // A notice must not overtake its Register.
				}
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
			_, err := host.CallController(ctx, &protocol.FirstKey{Server: host.Report().Sender.Group})
			return err
		})
	}
	return ext.Extension{Serve: serve, Lead: lead}
}

func bringsKeys(request protocol.Message) bool {
	switch r := request.(type) {
	case *protocol.Write, *protocol.LockKeys, *protocol.CommitTxn:
		return true
	case *protocol.Chunk:
		return len(r.Rows) > 0
	}
	return false
}

// A server is one that has registered with this member of the controller.
type server struct {
	id           uint64
	used         bool
	leaderTerm   uint64 // at its last poll
	polledAt     time.Time
	stopWatching func() bool
	died         bool
}

type servers struct {
	controller rpc.Handler
	version    func() uint64

	mu     sync.Mutex
	byName map[string]*server
}

// Serve returns the controller's middleware. version gives the cluster's version.
func Serve(version func() uint64) rpc.Middleware {
	return func(next rpc.Handler) rpc.Handler {
		s := &servers{controller: next, version: version, byName: map[string]*server{}}
		return s.serve
	}
}

func (s *servers) serve(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Register:
		r.UnusedID = s.deadID(ctx, r.Sender.Group.Name)
		reply, err := s.controller(ctx, r)
		if err == nil && r.Sender.Version.Number == 0 && !r.Sender.Durable && rpc.CallerVersion(ctx) > protocol.Version1 {
			s.add(r.Sender.Group)
		}
		return reply, err
	case *protocol.Leave:
		r.UnusedID = s.deadID(ctx, r.Server)
	case *protocol.Poll:
		reply, err := s.controller(ctx, r)
		if assignment, answered := reply.(*protocol.Assignment); answered && err == nil {
			s.polled(ctx, r, assignment.Version.LeaderTerm)
		}
		return reply, err
	case *protocol.FirstKey:
		s.markUsed(r.Server)
		// The notice must reach the leader, which alone answers a Query.
		if _, err := s.controller(ctx, &protocol.Query{}); err != nil {
			return nil, err
		}
		return &protocol.Done{}, nil
	}
	return s.controller(ctx, request)
}

// find returns the entry of that very process, or nil. The caller holds the lock.
func (s *servers) find(group protocol.Group) *server {
	if known := s.byName[group.Name]; known != nil && known.id == group.ID {
		return known
	}
	return nil
}

func (s *servers) add(group protocol.Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(group) != nil {
		return // This is a late copy of its Register.
	}
	if len(s.byName) > 2*common.MaxServers {
		clear(s.byName) // Most of these are gone, and the rest only risk a false report.
	}
	s.byName[group.Name] = &server{id: group.ID, polledAt: time.Now(), stopWatching: func() bool { return false }}
}

func (s *servers) markUsed(group protocol.Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.find(group); known != nil {
		known.used = true
	}
}

// polled watches the poll's connection, with which ctx ends.
func (s *servers) polled(ctx context.Context, poll *protocol.Poll, leaderTerm uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.find(poll.Sender.Group)
	if known == nil || known.used {
		return
	}
	known.stopWatching()
	// Another leader may have had the notice.
	ledThroughout := known.leaderTerm == 0 || known.leaderTerm == leaderTerm
	known.used = poll.Keys > 0 || !ledThroughout
	// The time counts from the poll before this one. If the controller has been
	// paused, this one may have waited for long in the socket.
	since := known.polledAt
	known.polledAt, known.leaderTerm, known.died = time.Now(), leaderTerm, false
	known.stopWatching = context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		known.died = time.Since(since) < suddenDeath
	})
}

// deadID returns the ID of the named server if it died unused, and otherwise 0.
func (s *servers) deadID(ctx context.Context, name string) uint64 {
	var known server
	s.mu.Lock()
	if entry := s.byName[name]; entry != nil {
		known = *entry
	}
	s.mu.Unlock()
	if !known.died || known.used || s.version() == protocol.Version1 {
		return 0
	}
	// A live server also closes its connection to a leader that has been deposed.
	config, err := protocol.Expect[*protocol.Config](s.controller(ctx, &protocol.Query{}))
	if err != nil || config.Version.LeaderTerm != known.leaderTerm {
		return 0
	}
	return known.id
}
