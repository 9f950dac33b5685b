package dashboard

import (
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

const maxJournal = 64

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
	mu      sync.Mutex
	entries []entry // oldest first
}

type entry struct {
	route
	id           uint64
	leaderTerm   uint64 // in which it began, or an earlier one
	spans        string
	keys         uint64
	froze        bool
	mayCommit    bool  // its sender has asked to
	outcome      phase // if it was overheard
	began, ended time.Time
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
		j.amend(r.Move, func(e *entry) { e.outcome, e.ended = committed, time.Now() })
	case *protocol.Abort:
		j.amend(r.Move, func(e *entry) { e.outcome, e.ended = aborted, time.Now() })
	}
}

// noteSpans learns what a move carries as its sender does, since Begin does not say.
func (j *journal) noteSpans(part *protocol.Assignment) {
	for _, move := range part.Moves {
		j.amend(move.ID, func(e *entry) {
			if e.spans == "" {
				e.spans = sentence(part.Placement.Summarize(move.Spans))
			}
		})
	}
}

func (j *journal) add(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.entries) == maxJournal {
		j.entries = slices.Delete(j.entries, 0, 1)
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
