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
		return s.serveLook(ctx, r.Config, func() (protocol.Message, error) { return s.state.scan(r) })
	case *protocol.Count:
		return s.serveLook(ctx, r.Config, func() (protocol.Message, error) { return s.state.count(r.Spans) })
	case *protocol.QueryKeyStats:
		return s.serveLook(ctx, 0, func() (protocol.Message, error) { return &protocol.Load{Stored: s.state.takeCensus().stored}, nil })
	case *protocol.Dump:
		if err := s.log.Confirm(ctx); err != nil {
			return nil, err
		}
		return s.state.dump(r.From), nil
	}
	return s.vitals(), nil
}

// serveLook serves look as it would a read.
func (s *Server) serveLook(ctx context.Context, theirs uint64, look func() (protocol.Message, error)) (protocol.Message, error) {
	return s.serveData(ctx, "read", theirs, false, func() (protocol.Message, error) {
		if err := s.log.Confirm(ctx); err != nil {
			return nil, err
		}
		return look()
	})
}

func (s *Server) vitals() *protocol.MemberStats {
	vitals := &protocol.MemberStats{Name: s.name, Health: s.log.Health()}
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	vitals.Config = s.state.part.Version.Number
	vitals.Serving = vitals.Config >= s.servingFrom.Load()
	vitals.Keys, vitals.Bytes, vitals.Evictions = uint64(s.state.unstagedKeys()), uint64(s.state.store.bytes), s.state.evicted
	return vitals
}
