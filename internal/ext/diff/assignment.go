package diff

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// On a ring a server has hundreds of holdings. The controller sends those that have
// changed, and the server completes the list before it logs the config.

// lastSent remembers the newest list of holdings that each server was sent.
type lastSent struct {
	mu       sync.Mutex
	byServer map[uint64]*protocol.Assignment // by ID
}

// ServePolls is the controller's rpc.Middleware for polls.
func ServePolls(next rpc.Handler) rpc.Handler {
	sent := &lastSent{byServer: map[uint64]*protocol.Assignment{}}
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		poll, isPoll := request.(*protocol.Poll)
		whole, isAssignment := reply.(*protocol.Assignment)
		if !isPoll || !isAssignment || whole.Unchanged {
			return reply, err
		}
		last := sent.swap(poll.Sender.Group.ID, whole)
		has := poll.Sender.Version
		// The server has the last list if its config is no older, and came from this
		// leader. Another leader may have sent it a list that we never saw.
		hasLast := last != nil && has.LeaderTerm == last.Version.LeaderTerm && has.Number >= last.Version.Number
		if !hasLast || rpc.CallerVersion(ctx) < protocol.Version2 {
			return whole, nil
		}
		return shorten(whole, last.Holdings, has.Number), nil
	}
}

// shorten leaves out the holdings that the server had in config number since.
func shorten(whole *protocol.Assignment, had []protocol.Holding, since uint64) *protocol.Assignment {
	short := *whole
	short.Since = since
	short.Holdings = protocol.HoldingsNotIn(whole.Holdings, had)
	for _, gone := range protocol.HoldingsNotIn(had, whole.Holdings) {
		short.Dropped = append(short.Dropped, gone.Span.Start)
	}
	return &short
}

func (s *lastSent) swap(server uint64, next *protocol.Assignment) (last *protocol.Assignment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byServer) > 2*common.MaxServers {
		clear(s.byServer) // Most of these servers are gone. The others get one whole list.
	}
	last = s.byServer[server]
	if last == nil || last.Version.Number < next.Version.Number {
		s.byServer[server] = &protocol.Assignment{Version: next.Version, Holdings: next.Holdings}
	}
	return last
}

// Extension returns a server's hooks.
func Extension(host ext.Host) ext.Extension {
	return ext.Extension{Call: Queries(nil), Polled: func(_ context.Context, config *protocol.Assignment) error {
		if config.Since == 0 {
			return nil
		}
		var current protocol.Assignment
		host.View(func(s ext.State) { current = *s.Config() })
		return complete(config, current)
	}}
}

// complete turns a short config into the whole one.
func complete(config *protocol.Assignment, current protocol.Assignment) error {
	if current.Version.Number != config.Since {
		return errors.New("the server applied another config during the poll")
	}
	for _, h := range current.Holdings {
		if _, dropped := slices.BinarySearch(config.Dropped, h.Span.Start); !dropped {
			config.Holdings = append(config.Holdings, h)
		}
	}
	slices.SortFunc(config.Holdings, func(a, b protocol.Holding) int { return strings.Compare(a.Span.Start, b.Span.Start) })
	config.Since, config.Dropped = 0, nil
	return nil
}
