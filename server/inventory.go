package server

import "shardkv/internal/keyspace"

// held returns a copy of the store, and the spans of it that this server holds.
func (s *state) held() (store, []keyspace.Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.clone(), s.heldSpans()
}

func (s *state) heldSpans() (spans []keyspace.Span) {
	for span := range s.holdings.All() {
		spans = keyspace.Extend(spans, span)
	}
	return spans
}

// unstagedKeys counts the keys that are held, and any still to be swept.
func (s *state) unstagedKeys() int {
	keys := s.store.len()
	for _, staged := range s.incoming {
		keys -= staged.keys
	}
	return keys
}

func (s store) count(spans []keyspace.Span) (keys int) {
	for range s.within(spans...) {
		keys++
	}
	return keys
}
