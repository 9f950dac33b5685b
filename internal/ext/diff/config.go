// Package diff makes the controller send only what has changed. A config may have
// thousands of spans, and a move changes only a few. The receiver puts the whole
// together again, so the core never sees the difference.
//
// This file does that for the reply to a Query, and assignment.go for that to a poll.
package diff

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// maxSteps bounds a client's work, since each step costs it a pass over the config.
// A client that is further behind gets the whole config.
const maxSteps = 32

// history is the steps between the last configs that the controller has sent.
type history struct {
	mu       sync.Mutex
	latest   *protocol.Config
	versions []protocol.Version
	steps    []protocol.ConfigStep // steps[i] leads from versions[i] to versions[i+1]
}

// ServeQueries is the controller's rpc.Middleware for Query.
func ServeQueries(next rpc.Handler) rpc.Handler {
	sent := &history{}
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		query, isQuery := request.(*protocol.Query)
		whole, isConfig := reply.(*protocol.Config)
		if !isQuery || !isConfig {
			return reply, err
		}
		steps := sent.stepsTo(whole, query.Have)
		if steps == nil || !query.AcceptsChanges {
			return whole, nil
		}
		changes := &protocol.ConfigChanges{Steps: steps, Config: *whole}
		changes.Config.Groups, changes.Config.Shards, changes.Config.Holdings = nil, nil, nil
		return changes, nil
	}
}

// stepsTo remembers a config, and returns the steps that lead to it from an earlier
// one, or nil if they are not known.
func (h *history) stepsTo(config *protocol.Config, have protocol.Version) []protocol.ConfigStep {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest == nil {
		h.latest, h.versions = config, []protocol.Version{config.Version}
	}
	if config.Version.Number > h.latest.Version.Number {
		h.add(config)
	}
	first, end := slices.Index(h.versions, have), slices.Index(h.versions, config.Version)
	if first < 0 || end <= first {
		return nil
	}
	return slices.Clone(h.steps[first:end])
}

// add forgets the oldest steps, once they are too many or larger than the config itself.
func (h *history) add(config *protocol.Config) {
	h.versions = append(h.versions, config.Version)
	h.steps = append(h.steps, stepBetween(h.latest, config))
	h.latest = config

	room := len(config.Groups) + len(config.Shards) + len(config.Holdings)
	forgotten := len(h.steps)
	for forgotten > 0 && len(h.steps)-forgotten < maxSteps {
		if room -= entries(h.steps[forgotten-1]); room < 0 {
			break
		}
		forgotten--
	}
	h.versions = slices.Delete(h.versions, 0, forgotten)
	h.steps = slices.Delete(h.steps, 0, forgotten)
}

// Queries is the rpc.Middleware for the calls to a controller. It keeps the last
// config that it has seen, and asks only for the changes since. While the config
// stays the same, so does the pointer that it returns. So ClusterVersion may be as
// old as the config's number. first is a config that the caller has already, or nil.
func Queries(first *protocol.Config) rpc.Middleware {
	var latest atomic.Pointer[protocol.Config]
	latest.Store(first)
	return func(call rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			query, isQuery := request.(*protocol.Query)
			if !isQuery {
				return call(ctx, request)
			}
			config, err := fetch(ctx, call, latest.Load())
			if err != nil {
				return nil, err
			}
			latest.Store(config)
			if config.Version == query.Have {
				return &protocol.Done{}, nil
			}
			return config, nil
		}
	}
}

// fetch returns the current config. known may be nil.
func fetch(ctx context.Context, call rpc.Handler, known *protocol.Config) (*protocol.Config, error) {
	if known == nil {
		return protocol.Expect[*protocol.Config](call(ctx, &protocol.Query{}))
	}
	reply, err := call(ctx, &protocol.Query{Have: known.Version, AcceptsChanges: true})
	if protocol.Refused(err, protocol.Invalid) { // The controller runs an older release.
		reply, err = call(ctx, &protocol.Query{Have: known.Version})
	}
	switch r := reply.(type) {
	case *protocol.Done:
		return known, nil
	case *protocol.ConfigChanges:
		if config, err := applyChanges(known, r); err == nil {
			return config, nil
		}
		return fetch(ctx, call, nil)
	}
	return protocol.Expect[*protocol.Config](reply, err)
}
