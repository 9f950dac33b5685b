package server

import (
	"math"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// dump returns a page of every span that this server has in full. That includes
// both ends of a move in flight, either of which may be the only copy.
func (s *state) dump(from string) *protocol.Page {
	s.mu.RLock()
	defer s.mu.RUnlock()
	page, size, copies := &protocol.Page{Placement: s.part.Placement}, 0, s.fullCopies()
	if from == "" {
		for span, asOf := range copies.All() {
			page.Copies = append(page.Copies, protocol.Copy{Span: span, AsOf: asOf})
		}
	}
	for span := range copies.All() {
		if span.Contains(from) {
			span.Start = from
		} else if !span.EndsAfter(from) {
			continue
		}
		for item := range s.store.within(span) {
			if size >= protocol.PageBytes {
				page.Next = item.Key
				return page
			}
			page.Rows = append(page.Rows, item)
			size += len(item.Key) + len(item.Value) + entryOverhead
		}
	}
	return page
}

func (s *state) fullCopies() (copies keyspace.Map[uint64]) {
	for span := range s.holdings.All() {
		copies.Set(span, math.MaxUint64)
	}
	for span, move := range s.frozen.All() {
		copies.Set(span, move)
	}
	for move, staged := range s.incoming {
		for span := range staged.spans.All() {
			if staged.complete {
				copies.Set(span, move)
			}
		}
	}
	return copies
}
