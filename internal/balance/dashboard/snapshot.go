package dashboard

import (
	"sort"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A snapshot is a Survey, laid out along the keyspace. It never changes.
type snapshot struct {
	*protocol.Survey
	numbers   numbering
	slots     []slot
	misplaced map[route][]keyspace.Span
	// unavailable has each server that is down, and the ranges that no call can reach because of it.
	unavailable map[string][]keyspace.Span
}

// A slot is a shard, or the gap between two. Together they cover the keyspace.
type slot struct {
	span  keyspace.Span
	owner string // empty for a gap
	// holder is a server other than the owner that has some of the data.
	holder    string
	pinned    bool
	down      string // a server without which some of it is unavailable
	estimated bool   // its keys and bytes are not exact
	weight
}

type weight struct {
	Rate  float64 `json:"rate"` // keys requested a second
	Keys  uint64  `json:"keys"`
	Bytes uint64  `json:"bytes"`
}

func (w *weight) add(other weight) {
	w.Rate += other.Rate
	w.Keys += other.Keys
	w.Bytes += other.Bytes
}

func perSecond(thousandths uint64) float64 { return float64(thousandths) / 1000 }

// A route is the way from a holder to an owner.
type route struct{ from, to string }

func newSnapshot(survey *protocol.Survey, numbers numbering) *snapshot {
	s := &snapshot{Survey: survey, numbers: numbers, misplaced: map[route][]keyspace.Span{}, unavailable: map[string][]keyspace.Span{}}
	s.layShards()
	s.layHoldings()
	s.layLoads()
	s.layCounts()
	s.layOutages()
	for _, pin := range s.Marks.Pins {
		for i := s.slotAt(pin.Span.Start); s.startsWithin(i, pin.Span); i++ {
			s.slots[i].pinned = true
		}
	}
	return s
}

func (s *snapshot) layShards() {
	s.slots = make([]slot, 0, len(s.Config.Shards)+1)
	covered := ""
	for _, shard := range s.Config.Shards {
		if shard.Span.Start != covered {
			s.slots = append(s.slots, slot{span: keyspace.Span{Start: covered, End: shard.Span.Start}})
		}
		s.slots = append(s.slots, slot{span: shard.Span, owner: s.Config.Groups[shard.Group].Name})
		covered = shard.Span.End
	}
	if covered != "" || len(s.slots) == 0 {
		s.slots = append(s.slots, slot{span: keyspace.Span{Start: covered}})
	}
}

func (s *snapshot) layHoldings() {
	for _, held := range s.Config.Holdings {
		holder := s.Config.Groups[held.Group].Name
		for i := s.slotAt(held.Span.Start); s.startsWithin(i, held.Span); i++ {
			slot := &s.slots[i]
			if slot.owner == holder {
				continue
			}
			slot.holder = holder
			if way := (route{holder, slot.owner}); slot.owner != "" {
				s.misplaced[way] = keyspace.Extend(s.misplaced[way], slot.span.Intersect(held.Span))
			}
		}
	}
}

func (s *snapshot) layLoads() {
	for _, load := range s.Loads {
		for _, piece := range load.Requests {
			s.slots[s.slotAt(piece.Start)].add(weight{Rate: perSecond(piece.Rate)})
		}
	}
}

func (s *snapshot) slotAt(position string) int {
	return sort.Search(len(s.slots), func(i int) bool { return s.slots[i].span.EndsAfter(position) })
}

// startsWithin reports whether there is a slot i, and it starts before span ends.
func (s *snapshot) startsWithin(i int, span keyspace.Span) bool {
	return i < len(s.slots) && span.EndsAfter(s.slots[i].span.Start)
}

// A numbering gives each server the small number from which the page derives
// its colour and pattern. A server keeps its number while others come and go.
// The page remembers the numbers across a restart of the controller.
type numbering map[string]int

func (old numbering) next(servers []protocol.Group) numbering {
	numbers, taken := numbering{}, map[int]bool{}
	for _, server := range servers {
		if number, known := old[server.Name]; known {
			numbers[server.Name], taken[number] = number, true
		}
	}
	free := 1
	for _, server := range servers {
		for ; numbers[server.Name] == 0; free++ {
			if !taken[free] {
				numbers[server.Name] = free
			}
		}
	}
	return numbers
}

// A badge is how the page names a server. Number is 0 for one that has left.
type badge struct {
	Name   string `json:"name"`
	Number int    `json:"number"`
}

func (s *snapshot) badge(server string) badge { return badge{label(server), s.numbers[server]} }
