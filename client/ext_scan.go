package client

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"sort"
	"time"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const (
	defaultPageKeys = 1000
	// maxPageSteps keeps a page quick when few of the keys that it passes match.
	maxPageSteps = 256
)

// A Range selects keys. Every field that is set must hold, so the zero Range is
// every key.
type Range struct {
	Prefix string // matched with its case
	// From is included and To is not. Like a shard's bounds, they ignore the
	// case of ASCII letters.
	From, To string
}

// An Entry is a key and its value.
type Entry struct{ Key, Value string }

// A Cursor is a place in the keyspace, as text that is safe in a URL. No server
// remembers it, so it never expires, and any client of the cluster can use it.
type Cursor string

// A PageRequest asks for one page of a scan.
type PageRequest struct {
	Range
	Cursor   Cursor // the last page's Next, or empty to begin
	Limit    int    // the most entries to return: 1,000 by default, and 100,000 at most
	KeysOnly bool   // leave each Value empty
}

// A Page is part of a scan. It ends once it has 1 MiB, and it may be short, or
// empty, without being the last.
type Page struct {
	Entries []Entry
	Next    Cursor // empty after the last page
	// Expires has Item.Expires for each of the entries that has a lifetime, by key.
	Expires map[string]time.Time
}

// Scan yields the keys in r, in the keyspace's order, or under hash placement
// in the ring's. A key that exists throughout appears exactly once, whatever
// moves meanwhile; one that is added or deleted appears once or not at all.
// Each value is as of the moment when its page was read. After an error, Scan ends.
func (c *commands) Scan(ctx context.Context, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		request := PageRequest{Range: r}
		for {
			page, err := c.ScanPage(ctx, request)
			for _, entry := range page.Entries {
				if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if page.Next == "" {
				return
			}
			request.Cursor = page.Next
		}
	}
}

// ScanPage is Scan a page at a time. With ErrUnavailable it returns the part of
// the page that it has read, and a Next from which to try again.
func (c *commands) ScanPage(ctx context.Context, r PageRequest) (Page, error) {
	scan, err := r.onWire()
	if err != nil {
		return Page{}, err
	}
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	page, size := Page{Next: r.Cursor}, 0
	for range maxPageSteps {
		part, err := c.transport.(scanner).scanStep(ctx, scan)
		if err != nil {
			return page, err
		}
		for _, item := range part.Rows {
			page.Entries = append(page.Entries, Entry{part.Placement.Key(item.Key), item.Value})
			size += len(item.Key) + len(item.Value)
		}
		for _, deadline := range part.Extra {
			if page.Expires == nil {
				page.Expires = map[string]time.Time{}
			}
			page.Expires[part.Placement.Key(deadline.Key)] = time.Unix(0, int64(deadline.Tag))
		}
		page.Next = Cursor(base64.RawURLEncoding.EncodeToString([]byte(part.Next)))
		scan.From, scan.Limit = part.Next, scan.Limit-uint64(len(part.Rows))
		if part.Next == "" || scan.Limit == 0 || size >= protocol.PageBytes {
			break
		}
	}
	return page, nil
}

func (r PageRequest) onWire() (scan protocol.Scan, err error) {
	from, err := base64.RawURLEncoding.DecodeString(string(r.Cursor))
	switch {
	case err != nil || len(from) > 2*common.MaxKeyBytes:
		return scan, protocol.Refuse(protocol.Invalid, "%.40q is not a cursor; give the one that came with the last page", r.Cursor)
	case r.Limit < 0 || r.Limit > common.MaxBatchKeys:
		return scan, protocol.Refuse(protocol.Invalid, "a page of %d keys is outside the limit; use 1 to %d", r.Limit, common.MaxBatchKeys)
	case max(len(r.Prefix), len(r.From), len(r.To)) > common.MaxKeyBytes:
		return scan, protocol.Refuse(protocol.Invalid, "a scan's prefix or bound is longer than any key; use at most %d bytes", common.MaxKeyBytes)
	}
	span := keyspace.Span{Start: keyspace.Position(r.From), End: keyspace.Position(r.To)}
	if !span.Valid() {
		return scan, protocol.Refuse(protocol.Invalid, "nothing lies from %.40q up to %.40q; give the lower bound first (case is ignored)", r.From, r.To)
	}
	selection := keyspace.Selection{Prefix: r.Prefix, Span: span}
	return protocol.Scan{Selection: selection, From: string(from), Limit: uint64(cmp.Or(r.Limit, defaultPageKeys)), Bare: r.KeysOnly}, nil
}

// A scanner is a transport that can scan, as both of them can.
type scanner interface {
	scanStep(ctx context.Context, scan protocol.Scan) (*protocol.Page, error)
}

// scanStep gets the next part of a scan from whoever holds scan.From.
func (c *ShardKvClient) scanStep(ctx context.Context, scan protocol.Scan) (*protocol.Page, error) {
	refreshed := false
	for {
		known := c.routes.Load()
		window := known.config.Placement.Window(scan.Selection)
		from := keyspace.Later(scan.From, window.Start)
		if !window.EndsAfter(from) {
			return &protocol.Page{}, nil
		}
		holder, next := known.holderFrom(from)
		if holder == nil && refreshed {
			return &protocol.Page{Next: next}, nil
		}
		if holder == nil {
			// A span with no holder has no keys, but it may have been granted since.
			if err := c.refreshUntilAnswered(ctx); err != nil {
				return nil, err
			}
			refreshed = true
			continue
		}

		request := scan // A request that gave up may still be queued, so it must not change.
		request.Config = known.config.Version.Number
		var page *protocol.Page
		err := c.retryUnlessMoved(ctx, known, holder.Name, func() (err error) {
			page, err = protocol.Expect[*protocol.Page](c.pool.Call(ctx, *holder, &request))
			return err
		})
		if !errors.Is(err, errRegroup) {
			return page, err
		}
	}
}

// holderFrom returns the holder of a placed key. If there is none, it returns
// where the next holding starts, or "" if none follows.
func (r *routes) holderFrom(key string) (holder *protocol.Group, next string) {
	holdings := r.config.Holdings
	i := sort.Search(len(holdings), func(i int) bool { return holdings[i].Span.EndsAfter(key) })
	switch {
	case i == len(holdings):
		return nil, ""
	case holdings[i].Span.Contains(key):
		return &r.config.Groups[holdings[i].Group], ""
	}
	return nil, holdings[i].Span.Start
}

// scanStep gets the next part of what one server holds.
func (c *SimpleClient) scanStep(ctx context.Context, scan protocol.Scan) (page *protocol.Page, err error) {
	err = c.retry(ctx, func() error {
		page, err = protocol.Expect[*protocol.Page](c.pool.Call(ctx, c.server, &scan))
		return err
	})
	return page, err
}
