package shardcontroller

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"shardkv/internal/protocol"
)

const (
	// A server is down once it has missed this many polls, and then this long.
	missedPolls = 3
	pollSlack   = 750 * time.Millisecond
	// A move that sends no chunk for this long is aborted.
	stallTimeout = 10 * time.Second
	// A warning about a server of another cluster outlasts its polls by this long.
	warningLifetime = 5 * time.Second
	maxWarnings     = 100
)

// presence is what the controller has heard lately. It depends on a clock, so
// it is no part of the state machine, and each leader starts it afresh.
type presence struct {
	since time.Time

	mu       sync.Mutex
	polls    map[string]heard     // by server name
	checkIns map[uint64]time.Time // by server ID
	progress map[uint64]progress  // by move
	warnings map[string]time.Time
	halted   *protocol.Refusal // why the controller changes nothing more
}

type heard struct {
	*protocol.Poll
	at time.Time
	// cleanAsOf is the last config under which the server had no garbage to collect.
	cleanAsOf uint64
}

type progress struct {
	protocol.Progress
	at time.Time
}

func newPresence() *presence {
	return &presence{
		since: time.Now(), polls: map[string]heard{}, checkIns: map[uint64]time.Time{},
		progress: map[uint64]progress{}, warnings: map[string]time.Time{},
	}
}

func (p *presence) record(poll *protocol.Poll) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	h := heard{Poll: poll, at: now, cleanAsOf: poll.Sender.Version.Number}
	if poll.Collecting {
		h.cleanAsOf = p.polls[poll.Sender.Group.Name].cleanAsOf
	}
	p.polls[poll.Sender.Group.Name] = h
	for _, sent := range poll.Sent {
		last := p.progress[sent.Move]
		if sent.Tally.Chunks > last.Tally.Chunks {
			last = progress{sent, now}
		}
		last.Frozen = last.Frozen || sent.Frozen
		p.progress[sent.Move] = last
	}
}

// recordCheckIn notes a sign of life from a server that polls seldom. A new leader
// does not know how seldom, and would take the server for dead before its next poll.
func (p *presence) recordCheckIn(group protocol.Group) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checkIns[group.ID] = time.Now()
}

func (p *presence) cleanAsOf(name string) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.polls[name].cleanAsOf
}

// last returns a server's latest poll, and whether the server is up. One that
// this leader has had no time to hear from counts as up.
func (p *presence) last(group protocol.Group) (poll *protocol.Poll, up bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h, ok := p.polls[group.Name]
	if !ok || h.Sender.Group.ID != group.ID {
		h = heard{
			Poll: &protocol.Poll{IntervalMillis: uint64(protocol.DefaultPollInterval.Milliseconds())},
			at:   cmp.Or(p.checkIns[group.ID], p.since),
		}
	}
	return h.Poll, group.ID != 0 && h.recent()
}

func (h heard) recent() bool {
	return time.Since(h.at) < missedPolls*time.Duration(h.IntervalMillis)*time.Millisecond+pollSlack
}

func (p *presence) up(group protocol.Group) bool {
	_, up := p.last(group)
	return up
}

// polling reports whether some process polls under name, member or not.
func (p *presence) polling(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	h, ok := p.polls[name]
	return ok && h.recent()
}

func (p *presence) sent(move uint64) protocol.Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress[move].Progress
}

// stalled returns the open moves that have stopped, and forgets what no longer
// concerns s.
func (p *presence) stalled(s *state) []uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, h := range p.polls {
		if s.servers[name] == nil && !h.recent() {
			delete(p.polls, name)
		}
	}
	maps.DeleteFunc(p.checkIns, func(_ uint64, at time.Time) bool { return time.Since(at) > stallTimeout })
	before := p.progress
	p.progress = map[uint64]progress{}
	var stalled []uint64
	for id, move := range s.moves {
		last, known := before[id]
		if !known {
			last.at = time.Now()
		}
		p.progress[id] = last
		timeout := stallTimeout
		if h, ok := p.polls[move.From.Name]; ok {
			timeout += time.Duration(h.IntervalMillis) * time.Millisecond // Progress rides on polls.
		}
		if time.Since(last.at) > timeout {
			stalled = append(stalled, id)
		}
	}
	return stalled
}

// warn keeps a warning for status, and reports whether it is new.
func (p *presence) warn(warning string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, known := p.warnings[warning]
	if !known && len(p.warnings) >= maxWarnings {
		return false
	}
	p.warnings[warning] = time.Now()
	return !known
}

func (p *presence) currentWarnings() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var current []string
	if p.halted != nil {
		current = append(current, p.halted.Reason)
	}
	for warning, at := range p.warnings {
		if time.Since(at) > warningLifetime {
			delete(p.warnings, warning)
		} else {
			current = append(current, warning)
		}
	}
	return current
}

// halt stops all changes, and reports whether they were going on until now.
func (p *presence) halt(why *protocol.Refusal) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.halted != nil {
		return false
	}
	p.halted = why
	return true
}

func (p *presence) checkHalted() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.halted != nil {
		return p.halted
	}
	return nil
}
