package shardcontroller

import (
	"context"
	"fmt"

	"shardkv/internal/protocol"
)

// A term is the controller while it leads: its state, and what it has heard.
type term struct {
	*Controller
	presence *presence
}

func (t term) handle(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Query:
		return read(t.state, func(*state) protocol.Message { return t.query(r.Have) }), nil
	case *protocol.QueryStatus:
		return read(t.state, func(*state) *protocol.Status { return t.status() }), nil
	case *protocol.Join:
		return t.join(ctx, r)
	case *protocol.Leave:
		return t.leave(ctx, r)
	case *protocol.Move, *protocol.Balance:
		return t.propose(ctx, r)
	case *protocol.Poll:
		return t.poll(ctx, r)
	case *protocol.CheckIn:
		return t.checkIn(r.Sender)
	case *protocol.Register:
		return t.register(ctx, r)
	case *protocol.Begin:
		return t.begin(ctx, r)
	case *protocol.Commit:
		return t.proposeFor(ctx, r.Sender, r)
	case *protocol.Abort:
		return t.proposeFor(ctx, r.Sender, r)
	case *protocol.Quit:
		return t.proposeFor(ctx, r.Sender, r)
	case *protocol.QuerySurvey, *protocol.QueryPlan, *protocol.Rebalance, *protocol.Consolidate, *protocol.Pause:
		return t.handleBalancing(ctx, r)
	}
	return nil, protocol.Refuse(protocol.Invalid, "%s is a shardcontroller, not a server; use client with it, or give a server's address", t.address)
}

func (t term) query(have protocol.Version) protocol.Message {
	if have == t.state.version() {
		return &protocol.Done{}
	}
	return t.currentConfig()
}

func (t term) currentConfig() *protocol.Config {
	config := t.config.Load()
	if config == nil || config.Version != t.state.version() {
		config = t.state.query()
		t.config.Store(config)
	}
	return config
}

// propose is how the configuration changes, once the era has started.
func (t term) propose(ctx context.Context, command protocol.Message) (protocol.Message, error) {
	if err := t.presence.checkHalted(); err != nil {
		return nil, err
	}
	story := read(t.state, func(s *state) string { return s.describe(command) })
	changed, err := protocol.Expect[*protocol.Changed](t.log.Propose(ctx, command))
	if err != nil {
		return nil, err
	}
	if story != "" {
		t.logger.Info(fmt.Sprintf("config %d: %s", changed.Number, story), "event", "config")
	}
	return changed, nil
}

// read looks at the state under its lock.
func read[T any](s *state, look func(*state) T) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return look(s)
}
