package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"shardkv/internal/protocol"
)

// maxMoves is for those that have yet to finish. All of the journal is listed too.
const maxMoves = 40

type move struct {
	ID     uint64  `json:"id,omitzero"` // a waiting move has none yet
	From   badge   `json:"from"`
	To     badge   `json:"to"`
	Spans  string  `json:"spans"`
	Phase  phase   `json:"phase"`
	Froze  bool    `json:"froze"`
	Keys   uint64  `json:"keys"`
	Millis float64 `json:"millis,omitzero"` // from Begin until its end, or until now
	Down   string  `json:"down,omitempty"`  // the server for which it waits

	At     time.Time `json:"at,omitzero"` // of its Begin
	Reason string    `json:"reason"`      // empty if this member did not see the cause
}

// A sighting is a move that the journal knows, or the snapshot, or both.
type sighting struct {
	entry
	open *protocol.MoveStatus
}

// moves lists the open moves, then the waiting ones, then the finished ones,
// the newest of each first.
func (s *snapshot) moves(journal []entry, causes []cause) list[move] {
	var open, finished []sighting
	underWay := map[route]bool{}
	for _, seen := range s.sightings(journal) {
		if phase := s.phase(seen); phase == copying || phase == frozen {
			open, underWay[seen.route] = append(open, seen), true
		} else {
			finished = append(finished, seen)
			// The snapshot may be older than the commit that ended its wait.
			underWay[seen.route] = underWay[seen.route] || phase == committed && (seen.open != nil || seen.id > s.Status.Number)
		}
	}
	var queued []sighting
	for way := range s.misplaced {
		if !underWay[way] {
			queued = append(queued, sighting{entry: entry{route: way}})
		}
	}
	slices.SortFunc(queued, func(a, b sighting) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	describe := func(seen sighting) move { return s.move(seen, causes) }
	moves := listOf(slices.Concat(open, queued), maxMoves, describe)
	for _, seen := range finished {
		moves.Items = append(moves.Items, describe(seen))
	}
	return moves
}

func (s *snapshot) sightings(journal []entry) []sighting {
	byID := map[uint64]sighting{}
	for i, status := range s.Status.Moves {
		byID[status.Move.ID] = sighting{entry{id: status.Move.ID, route: route{status.Move.From.Name, status.Move.To.Name}}, &s.Status.Moves[i]}
	}
	for _, e := range journal {
		byID[e.id] = sighting{e, byID[e.id].open}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b sighting) int { return cmp.Compare(b.id, a.id) })
}

func (s *snapshot) phase(seen sighting) phase {
	over := seen.open == nil && seen.id <= s.Status.Number
	switch {
	case seen.id == 0:
		return waiting
	case seen.outcome != "":
		return seen.outcome
	case over && !seen.mayCommit && seen.leaderTerm == s.Config.Version.LeaderTerm:
		return aborted // by the controller itself: while it led, a Commit would have passed here
	case over:
		return closed
	case seen.froze || seen.open != nil && seen.open.Frozen:
		return frozen
	}
	return copying
}

func (s *snapshot) move(seen sighting, causes []cause) move {
	m := move{ID: seen.id, From: s.badge(seen.from), To: s.badge(seen.to), Spans: seen.spans, Phase: s.phase(seen), Keys: seen.keys}
	m.At, m.Reason = seen.began, seen.reason
	if m.Phase == waiting {
		m.Reason = explain(causes, s.Config.Placement, seen.route, s.misplaced[seen.route], time.Now())
	} else if seen.carried != nil {
		m.Reason = explain(causes, s.Config.Placement, seen.route, seen.carried, seen.began)
	}
	m.Froze = seen.froze || m.Phase == frozen
	if seen.open != nil {
		m.Spans, m.Keys = sentence(s.Config.Placement.Summarize(seen.open.Move.Spans)), max(m.Keys, seen.open.Keys)
	}
	switch {
	case m.Phase == waiting:
		m.Spans, m.Down = sentence(s.Config.Placement.Summarize(s.misplaced[seen.route])), s.downAlong(seen.route)
	case seen.outcome != "":
		m.Millis = millis(seen.ended.Sub(seen.began))
	case !seen.began.IsZero() && (m.Phase == copying || m.Phase == frozen):
		m.Millis = millis(time.Since(seen.began))
	}
	return m
}

func (s *snapshot) downAlong(way route) string {
	for _, server := range s.Status.Servers {
		if server.State == stateDown && (server.Name == way.from || server.Name == way.to) {
			return label(server.Name)
		}
	}
	return ""
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
