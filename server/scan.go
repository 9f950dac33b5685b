package server

import (
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// scanEffort is how many keys one page may look at while writes wait.
const scanEffort = 2048

// scan returns a page that starts at r.From and stays within one holding. The
// page says where it stopped, so the next may be asked of whoever then holds that.
func (s *state) scan(r *protocol.Scan) (protocol.Message, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	placement := s.part.Placement
	window := placement.Window(r.Selection)
	from := keyspace.Later(r.From, window.Start)
	page := &protocol.Page{Placement: placement}
	if !window.EndsAfter(from) {
		return page, nil
	}
	span, held := s.holdings.First(keyspace.Span{Start: keyspace.Position(from), End: window.End})
	if here := held && span.Contains(from); r.Config == 0 && !here {
		page.Next = span.Start // A caller with no configuration wants just what is here.
		return page, nil
	}
	if err := s.admit([]string{from}); err != nil {
		return nil, err
	}
	if frozen, found := s.frozen.First(span); found {
		span.End = frozen.Start
	}
	if span.Start = from; span.End != window.End {
		page.Next = span.End
	}
	s.fillPage(page, span, r)
	return page, nil
}

func (s *state) fillPage(page *protocol.Page, span keyspace.Span, r *protocol.Scan) {
	effort, size := 0, 0
	for item := range s.store.within(span) {
		if effort++; effort > scanEffort || size >= protocol.PageBytes || uint64(len(page.Rows)) == r.Limit {
			page.Next = item.Key
			return
		}
		if !r.Selection.Contains(page.Placement.Key(item.Key)) {
			continue
		}
		if r.Bare {
			item.Value = ""
		}
		page.Rows = append(page.Rows, item)
		size += len(item.Key) + len(item.Value)
	}
}
