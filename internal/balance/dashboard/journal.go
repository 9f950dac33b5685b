package dashboard

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

const maxJournal = 200

// A phase is how far a move has come.
type phase string

const (
	waiting   phase = "waiting" // the owner is not the holder, and no move is open
	copying   phase = "copying"
	frozen    phase = "frozen"
	committed phase = "committed"
	aborted   phase = "aborted"
	closed    phase = "closed" // committed or aborted, out of this member's sight
)

// A journal is the latest moves, as overheard between servers and the controller.
type journal struct {
	since     time.Time
	decisions func() []balancer.Decision // or nil

	mu      sync.Mutex
	entries []entry // oldest first
	causes  []cause // an operator's, oldest first
}

type entry struct {
	route
	id           uint64
	leaderTerm   uint64 // in which it began, or an earlier one
	placement    keyspace.Placement
	carried      []keyspace.Span // until it ends
	spans        string
	reason       string
	keys         uint64
	froze        bool
	mayCommit    bool      // its sender has asked to
	outcome      phase     // if it was overheard
	began, ended time.Time // An adopted move began no later.
}

// missedBegin reports whether request ends a move that the journal does not have.
// Such a move began before this member started, or under another leader.
func (j *journal) missedBegin(request protocol.Message) bool {
	var id uint64
	switch r := request.(type) {
	case *protocol.Commit:
		id = r.Move
	case *protocol.Abort:
		id = r.Move
	default:
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.has(id)
}

func (j *journal) has(id uint64) bool {
	return slices.ContainsFunc(j.entries, func(e entry) bool { return e.id == id })
}

// adopt adds the open moves whose Begin was not overheard.
func (j *journal) adopt(status *protocol.Status) {
	for _, open := range status.Moves[:min(len(status.Moves), maxJournal/2)] {
		e := entry{route: route{open.Move.From.Name, open.Move.To.Name}, id: open.Move.ID, keys: open.Keys, began: time.Now()}
		e.carry(status.Placement, open.Move.Spans)
		j.add(e)
	}
}

func (e *entry) carry(placement keyspace.Placement, spans []keyspace.Span) {
	e.placement, e.carried, e.spans = placement, spans, sentence(placement.Summarize(spans))
}

// end writes down a move's reason, since newer causes will soon push its own out.
func (j *journal) end(id uint64, outcome phase) {
	causes := j.allCauses()
	j.amend(id, func(e *entry) {
		if e.outcome == "" {
			e.outcome, e.ended = outcome, time.Now()
			e.reason, e.carried = explain(causes, e.placement, e.route, e.carried, e.began), nil
		}
	})
}

func (j *journal) noteRequest(request protocol.Message) {
	switch r := request.(type) {
	case *protocol.Commit:
		// A freeze is usually too short for a poll to report, but no Commit comes without one.
		j.amend(r.Move, func(e *entry) { e.froze, e.mayCommit = true, true })
	case *protocol.Poll:
		for _, sent := range r.Sent {
			j.amend(sent.Move, func(e *entry) { e.keys, e.froze = max(e.keys, sent.Tally.Keys), e.froze || sent.Frozen })
		}
	}
}

// noteReply is only for requests that succeeded.
func (j *journal) noteReply(request, reply protocol.Message) {
	switch r := request.(type) {
	case *protocol.Begin:
		if begun, ok := reply.(*protocol.Changed); ok {
			j.add(entry{route: route{r.Sender.Group.Name, r.To}, id: begun.Number, leaderTerm: r.Sender.Version.LeaderTerm, began: time.Now()})
		}
	case *protocol.Poll:
		if part, ok := reply.(*protocol.Assignment); ok {
			j.noteSpans(part)
		}
	case *protocol.Commit:
		j.end(r.Move, committed)
	case *protocol.Abort:
		j.end(r.Move, aborted)
	}
}

// noteSpans learns what a move carries as its sender does, since Begin does not say.
func (j *journal) noteSpans(part *protocol.Assignment) {
	for _, move := range part.Moves {
		j.amend(move.ID, func(e *entry) {
			if e.spans == "" {
				e.carry(part.Placement, move.Spans)
			}
		})
	}
}

// add makes room by dropping the smallest of the older moves. A rebalancing starts
// with its largest moves, which a run of small ones should not push out.
func (j *journal) add(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.has(e.id) {
		return
	}
	if len(j.entries) == maxJournal {
		smallest := slices.MinFunc(j.entries[:maxJournal/2], func(a, b entry) int { return cmp.Compare(a.keys, b.keys) })
		j.entries = slices.DeleteFunc(j.entries, func(old entry) bool { return old.id == smallest.id })
	}
	j.entries = append(j.entries, e)
}

func (j *journal) amend(id uint64, change func(*entry)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range j.entries {
		if j.entries[i].id == id {
			change(&j.entries[i])
		}
	}
}

func (j *journal) recent() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}
