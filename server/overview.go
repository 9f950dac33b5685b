package server

import (
	"context"

	"shardkv/internal/protocol"
)

// handleOverview answers the requests that are about many keys at once, or the
// server as a whole. Sharding needs none of them.
func (s *Server) handleOverview(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Scan:
		return s.serveRead(ctx, r.Config, false, func() (protocol.Message, error) { return s.state.scan(r) })
	case *protocol.Count:
		return s.serveRead(ctx, r.Config, false, func() (protocol.Message, error) { return s.state.count(r.Spans) })
	case *protocol.Census:
		return s.serveRead(ctx, 0, false, func() (protocol.Message, error) { return &protocol.Load{Stored: s.state.takeCensus().stored}, nil })
	case *protocol.Dump:
		if err := s.log.Confirm(ctx); err != nil {
			return nil, err
		}
		return s.state.dump(r.From), nil
	}
	return s.vitals(), nil
}

func (s *Server) vitals() *protocol.Vitals {
	vitals := &protocol.Vitals{Name: s.name, Health: s.log.Health()}
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	vitals.Config = s.state.part.Version.Number
	vitals.Serving = vitals.Config >= s.servingFrom.Load()
	vitals.Keys, vitals.Bytes, vitals.Evictions = uint64(s.state.unstagedKeys()), uint64(s.state.store.bytes), s.state.evicted
	return vitals
}
