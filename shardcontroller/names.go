package shardcontroller

// This file turns any spelling of a server's address into that server's name.
// It is done before a command is logged, since the state machine may not ask DNS.

import (
	"context"
	"maps"
	"slices"

	"shardkv/internal/rpc"
)

// listedName returns the name of the listed server that text stands for, or else text.
func (t term) listedName(ctx context.Context, text string) string {
	if _, listed := t.server(text); listed {
		return text
	}
	names := read(t.state, func(s *state) []string { return slices.Collect(maps.Keys(s.servers)) })
	return rpc.FindAddress(ctx, t.network, text, names)
}

// heardName does the same among the servers that have polled, members or not.
func (t term) heardName(ctx context.Context, text string) string {
	return rpc.FindAddress(ctx, t.network, text, t.presence.names())
}

func (p *presence) names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.polls))
}
