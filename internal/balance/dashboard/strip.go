package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"shardkv/internal/keyspace"
)

// The strip gives each slot the same width. On an axis of keys, the shards of
// a hot prefix would have none, and they are the ones worth seeing.

const (
	maxColumns      = 64
	maxColumnOwners = 8
)

// A window is a run of slots.
type window struct {
	First   int `json:"first"`
	Count   int `json:"count"` // in a request, 0 is all
	columns int // how many the page has room for
}

// fit moves a window that the page chose in an older configuration into this one.
func (w window) fit(slots int) window {
	w.Count = min(cmp.Or(w.Count, slots), slots)
	w.First = min(w.First, slots-w.Count)
	w.columns = min(cmp.Or(w.columns, maxColumns), maxColumns, w.Count)
	return w
}

type strip struct {
	window
	Slots   int      `json:"slots"` // in the whole keyspace
	Columns []column `json:"columns"`
}

// A column is one slot, or several if there is no room for each.
type column struct {
	window
	weight
	ID      string      `json:"id"` // the same for as long as it starts at the same position
	Span    string      `json:"span"`
	Tick    string      `json:"tick"`
	Owners  list[share] `json:"owners"` // those with the most slots first
	Holder  badge       `json:"holder,omitzero"`
	Pending int         `json:"pending"` // slots whose data is not all at their owner
	Pinned  int         `json:"pinned"`

	Estimated bool   `json:"estimated"`      // its keys and bytes
	Down      string `json:"down,omitempty"` // a server without which some of it is unavailable
}

type share struct {
	badge
	Slots int `json:"slots"`
}

func (s *snapshot) strip(shown window) strip {
	shown = shown.fit(len(s.slots))
	// All columns but the last have as many slots, so that their bars compare.
	each, end := (shown.Count+shown.columns-1)/shown.columns, shown.First+shown.Count
	var columns []column
	for first := shown.First; first < end; first += each {
		columns = append(columns, s.column(window{First: first, Count: min(each, end-first)}))
	}
	return strip{window: shown, Slots: len(s.slots), Columns: columns}
}

func (s *snapshot) column(w window) column {
	slots := s.slots[w.First:][:w.Count]
	span := keyspace.Span{Start: slots[0].span.Start, End: slots[len(slots)-1].span.End}
	c := column{window: w, ID: strconv.FormatUint(keyspace.Hash(span.Start), 36)}
	c.Span, c.Tick = spanLabel(s.Config.Placement, span), boundLabel(s.Config.Placement, span.Start)
	owned := map[string]int{}
	for _, slot := range slots {
		c.add(slot.weight)
		owned[slot.owner]++
		c.Estimated = c.Estimated || slot.estimated
		if slot.down != "" {
			c.Down = label(slot.down)
		}
		if slot.holder != "" {
			c.Pending++
			c.Holder = s.badge(slot.holder)
		}
		if slot.pinned {
			c.Pinned++
		}
	}
	owners := slices.SortedFunc(maps.Keys(owned), func(a, b string) int { return cmp.Or(owned[b]-owned[a], cmp.Compare(a, b)) })
	c.Owners = listOf(owners, maxColumnOwners, func(owner string) share { return share{s.badge(owner), owned[owner]} })
	return c
}
