package server

import "shardkv/internal/protocol"

func (s *Server) vitals() *protocol.Vitals {
	vitals := &protocol.Vitals{Name: s.name, Health: s.log.Health()}
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	vitals.Config = s.state.part.Version.Number
	vitals.Serving = vitals.Config >= s.servingFrom.Load()
	vitals.Keys, vitals.Bytes, vitals.Evictions = uint64(s.state.unstagedKeys()), uint64(s.state.store.bytes), s.state.evicted
	return vitals
}
