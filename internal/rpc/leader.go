package rpc

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// This file finds the leader of a group. A cluster of lone servers never uses it.

const (
	// maxAttempts bounds one call: each of five members, and a few hints.
	maxAttempts      = 8
	resubscribePause = 250 * time.Millisecond
	// electionWait is how long a call waits for news of a leader before it asks around.
	electionWait = 250 * time.Millisecond
	// A subscription that no call has used for this long ends.
	idleLimit = time.Minute
)

// callLeader goes on to another member only while the request has certainly had
// no effect, and asks each member at most once.
func (p *Pool) callLeader(ctx context.Context, group protocol.Group, request protocol.Message) (protocol.Message, error) {
	s := p.subscribe(group)
	s.awaitElection(ctx)
	var tried []string
	var failure error
	for member := s.next("", nil); member != "" && len(tried) < maxAttempts; {
		reply, err := p.CallAddress(ctx, member, request)
		refused := isRefusal(err)
		// Another cluster's process may have taken one member's address.
		stranger := protocol.Refused(err, protocol.WrongCluster)
		if err == nil || refused && !stranger && !protocol.Refused(err, protocol.NotLeader) {
			s.answeredBy(member)
			return reply, err
		}
		if MayHaveApplied(err) {
			s.failedAt(member)
			return nil, err
		}
		if failure == nil || informativeness(err) >= informativeness(failure) {
			failure = err
		}
		tried = append(tried, member)
		member = s.next(leaderHint(err), tried)
	}
	return nil, failure
}

// informativeness ranks the members' failures, of which a caller hears only one.
func informativeness(err error) int {
	switch {
	case protocol.Refused(err, protocol.WrongCluster):
		return 3
	case isRefusal(err):
		return 2
	case IsUntrusted(err):
		return 1
	}
	return 0
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*protocol.Refusal](err)
	return refused
}

// leaderHint returns the address that a follower's refusal points to, or "".
func leaderHint(err error) string {
	if refusal, refused := errors.AsType[*protocol.Refusal](err); refused {
		return refusal.Leader
	}
	return ""
}

// Follow reports each event of the member at address until ctx ends, and the
// zero Event whenever that member cannot be reached.
func (p *Pool) Follow(ctx context.Context, address string, report func(protocol.Event)) {
	var seen protocol.Event
	for first := true; !p.Closed(); first = false {
		event, err := protocol.Expect[*protocol.Event](p.CallAddress(ctx, address, &protocol.Watch{Seen: seen}))
		if ctx.Err() != nil || p.Closed() {
			return
		}
		if err != nil {
			event = &protocol.Event{}
		}
		if *event != seen || first {
			seen = *event
			report(seen)
		}
		if err != nil {
			select {
			case <-time.After(resubscribePause):
			case <-ctx.Done():
			case <-p.open.Done():
			}
		}
	}
}

// A subscription knows who leads one group, from its members' events.
type subscription struct {
	members []string
	end     context.CancelFunc
	news    trigger.Signal
	used    bool // lately; under the Pool's lock

	mu      sync.Mutex
	events  map[string]protocol.Event // of the members that are connected
	lost    map[string]bool           // the others, once they have failed or been polled
	term    uint64                    // the highest seen
	leader  string                    // trusted, or ""
	guess   string                    // whom to poll first when none is
	suspect string                    // and whom last
}

func (p *Pool) subscribe(group protocol.Group) *subscription {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.groups[group.Name]
	if s == nil || !slices.Equal(s.members, group.Members) {
		if s != nil {
			s.end()
		}
		ctx, end := context.WithCancel(p.open)
		s = &subscription{members: group.Members, end: end, events: map[string]protocol.Event{}, lost: map[string]bool{}}
		p.groups[group.Name] = s
		if !p.Closed() {
			p.running.Go(func() { p.keep(ctx, group.Name, s) })
		}
	}
	s.used = true
	return s
}

// keep follows every member for as long as the group is being called.
func (p *Pool) keep(ctx context.Context, name string, s *subscription) {
	for _, member := range s.members {
		p.running.Go(func() {
			p.Follow(ctx, member, func(event protocol.Event) {
				for _, deposed := range s.observe(member, event) {
					p.Disconnect(deposed)
				}
			})
		})
	}
	for ctx.Err() == nil {
		_ = Sleep(ctx, idleLimit)
		p.mu.Lock()
		if !s.used && p.groups[name] == s {
			delete(p.groups, name)
			s.end()
		}
		s.used = false
		p.mu.Unlock()
	}
}

// observe takes in an event. When that shows a new leader, it returns the
// members that may be paused or cut off, so that calls stop waiting for them.
func (s *subscription) observe(member string, event protocol.Event) (silent []string) {
	defer s.news.Notify()
	s.mu.Lock()
	defer s.mu.Unlock()
	if event.Role == protocol.Unreachable {
		delete(s.events, member)
		s.lost[member] = true
	} else {
		s.events[member] = event
		delete(s.lost, member)
	}
	if len(s.events) == 0 {
		s.term = 0 // The group may come back from a backup, or be made anew.
	}
	before := s.leader
	s.term, s.leader = max(s.term, event.Term), ""
	for address, latest := range s.events {
		// A claim from an older term is a deposed leader's.
		if latest.Role == protocol.Leader && latest.Term == s.term {
			s.leader = address
		}
	}
	if s.leader == "" || s.leader == before {
		return nil
	}
	for _, address := range s.members {
		if address != s.leader && (s.lost[address] || s.events[address].Role == protocol.Leader) {
			silent = append(silent, address)
		}
	}
	return silent
}

// awaitElection spares a group the polling while every member can be heard:
// the next event is then the quickest way to find the leader.
func (s *subscription) awaitElection(ctx context.Context) {
	settled := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		// The group may have grown, and be led by a member that we get no events from.
		ledFromOutside := s.guess != "" && !slices.Contains(s.members, s.guess)
		return s.leader != "" || ledFromOutside || len(s.lost) > 0 && len(s.lost)+len(s.events) == len(s.members)
	}
	if !settled() {
		ctx, cancel := context.WithTimeout(ctx, electionWait)
		defer cancel()
		_ = s.news.Until(ctx, settled)
	}
}

// next returns the best member that has not been tried, or "".
func (s *subscription) next(hint string, tried []string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader != "" && len(tried) == 0 {
		return s.leader
	}
	candidates := []string{s.leader, hint, s.guess}
	for _, member := range s.members {
		if _, heard := s.events[member]; heard && member != s.suspect {
			candidates = append(candidates, member)
		}
	}
	for _, member := range s.members {
		if member != s.suspect {
			candidates = append(candidates, member)
		}
	}
	for _, member := range append(candidates, s.suspect) {
		if member != "" && !slices.Contains(tried, member) {
			if _, heard := s.events[member]; !heard && slices.Contains(s.members, member) {
				s.lost[member] = true
			}
			return member
		}
	}
	return ""
}

func (s *subscription) answeredBy(member string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guess = member
}

func (s *subscription) failedAt(member string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guess, s.suspect = "", member
}
