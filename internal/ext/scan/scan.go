// Package scan makes a server answer the requests about whole spans of keys:
// Scan, Count and Dump.
package scan

import (
	"context"
	"math"
	"slices"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// Extension returns the extension for host.
func Extension(host ext.Host) ext.Extension {
	return ext.Extension{Serve: func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			switch r := request.(type) {
			case *protocol.Scan:
				return host.ServeView(ctx, r.Config, func(s ext.State) (protocol.Message, error) { return scan(s, r, readsExtra(ctx)) })
			case *protocol.Count:
				return count(ctx, host, r)
			case *protocol.Dump:
				return dump(ctx, host, r.From)
			}
			return next(ctx, request)
		}
	}}
}

// readsExtra reports whether the caller can read a Page that has Extra rows.
func readsExtra(ctx context.Context) bool { return rpc.CallerVersion(ctx) > protocol.Version1 }

// scan returns a page that starts at r.From and stays within one holding. The
// page says where it stopped, so the next may be asked of whoever then holds that.
func scan(s ext.State, r *protocol.Scan, withDeadlines bool) (*protocol.Page, error) {
	placement := s.Config().Placement
	window := placement.Window(r.Selection)
	from := keyspace.Later(r.From, window.Start)
	page := &protocol.Page{Placement: placement}
	if !window.EndsAfter(from) {
		return page, nil
	}

	var span keyspace.Span
	holdsFrom := false
	for span = range s.Held(keyspace.Span{Start: keyspace.Position(from), End: window.End}) {
		holdsFrom = span.Contains(from)
		break
	}
	if r.Config == 0 && !holdsFrom {
		page.Next = span.Start // A caller with no config wants just what is here.
		return page, nil
	}
	if err := s.CheckServed(from); err != nil {
		return nil, err
	}
	for frozen := range s.Frozen(span) {
		span.End = frozen.Start
		break
	}
	span.Start = from
	if span.End != window.End {
		page.Next = span.End
	}
	return page, fillPage(s, page, span, r, withDeadlines)
}

func fillPage(s ext.State, page *protocol.Page, span keyspace.Span, r *protocol.Scan, withDeadlines bool) error {
	visited, size := 0, 0
	for row, err := range s.Store().Rows(span) {
		if err != nil {
			return err
		}
		if row.Column != protocol.ValueColumn {
			followsItsValue := len(page.Rows) > 0 && page.Rows[len(page.Rows)-1].Key == row.Key
			if withDeadlines && row.Column == protocol.DeadlineColumn && followsItsValue {
				page.Extra = append(page.Extra, row)
			}
			continue
		}
		visited++
		if visited > ext.RowsPerView || size >= protocol.PageBytes || uint64(len(page.Rows)) == r.Limit {
			page.Next = row.Key
			return nil
		}
		if !r.Selection.Contains(page.Placement.Key(row.Key)) {
			continue
		}
		if r.Bare {
			row.Value = ""
		}
		page.Rows = append(page.Rows, row)
		size += row.Size()
	}
	return nil
}

// count returns the number of keys in the spans, all of which must be served here.
func count(ctx context.Context, host ext.Host, r *protocol.Count) (protocol.Message, error) {
	var rows store.Snapshot // set if the keys must be counted one by one, without the lock
	reply, err := host.ServeView(ctx, r.Config, func(s ext.State) (protocol.Message, error) {
		if err := ext.CheckSpansServed(s, r.Spans); err != nil {
			return nil, err
		}
		if s.Collecting() || !slices.Equal(r.Spans, s.HeldSpans()) {
			rows = s.Store().Snapshot()
		}
		return &protocol.Counted{Keys: uint64(s.KeyCount())}, nil
	})
	if rows == nil {
		return reply, err
	}
	defer rows.Close()
	keys, err := store.CountKeys(rows, r.Spans)
	return &protocol.Counted{Keys: uint64(keys)}, err
}

// dump needs no word from the controller, which may be lost for good.
func dump(ctx context.Context, host ext.Host, from string) (page *protocol.Page, err error) {
	if err := host.Log().Confirm(ctx); err != nil {
		return nil, err
	}
	host.View(func(s ext.State) { page, err = dumpPage(s, from, readsExtra(ctx)) })
	return page, err
}

// dumpPage returns a page of every span that this server has in full. That
// includes both ends of an open move, either of which may be the only copy.
func dumpPage(s ext.State, from string, withExtra bool) (*protocol.Page, error) {
	page := &protocol.Page{Placement: s.Config().Placement}
	copies := fullCopies(s)
	if from == "" {
		for span, asOf := range copies.All() {
			page.Copies = append(page.Copies, protocol.Copy{Span: span, AsOf: asOf})
		}
	}
	err := FillWithAllColumns(page, s.Store(), copies.Spans(), from)
	if !withExtra {
		page.Extra = nil
	}
	return page, err
}

// FillWithAllColumns fills a page with the rows of spans, from a placed key on.
func FillWithAllColumns(page *protocol.Page, rows store.Reader, spans []keyspace.Span, from string) error {
	var rest []keyspace.Span
	for _, span := range spans {
		if span.Contains(from) {
			span.Start = from
		}
		if span.EndsAfter(from) {
			rest = append(rest, span)
		}
	}
	size, lastKey := 0, ""
	for row, err := range rows.Rows(rest...) {
		if err != nil {
			return err
		}
		if size >= protocol.PageBytes && row.Key != lastKey { // A key's rows stay together.
			page.Next = row.Key
			break
		}
		if row.Column == protocol.ValueColumn {
			page.Rows = append(page.Rows, row)
		} else {
			page.Extra = append(page.Extra, row)
		}
		lastKey = row.Key
		size += row.Size() + protocol.EntryOverhead
	}
	return nil
}

// fullCopies gives each span its protocol.Copy.AsOf.
func fullCopies(s ext.State) (copies keyspace.Map[uint64]) {
	for span := range s.Held(keyspace.Span{}) {
		copies.Set(span, math.MaxUint64)
	}
	for span, move := range s.Frozen(keyspace.Span{}) {
		copies.Set(span, move)
	}
	for _, move := range s.Received() {
		for _, span := range move.Spans {
			copies.Set(span, move.ID)
		}
	}
	return copies
}
