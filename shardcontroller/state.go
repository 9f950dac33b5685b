package shardcontroller

import (
	"slices"
	"sync"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/trigger"
)

// state is the cluster's config, as a replica.Machine. It keeps two maps over the
// keyspace. The first says who owns each span, and an operator's command changes
// it at once. The second says who holds each span's data. It catches up with the
// first, one committed move at a time.
type state struct {
	mu     sync.RWMutex
	wiring wiring
	contents

	moveClosed trigger.Signal
}

type contents struct {
	number uint64 // of the current config
	terms  []protocol.LeaderTerm

	owners   spanTable[string]  // where each span should be
	holdings spanTable[holding] // where its data is
	servers  map[string]*server
	moves    map[uint64]protocol.OpenMove // by ID
	moving   keyspace.Map[uint64]         // the same moves, by span

	// These two follow from owners and holdings: see tables.go.
	misplaced spanTable[route]  // held by a server that is not the owner; by holder
	unheld    spanTable[string] // owned, and held by nobody; by owner

	expelled map[uint64]bool // the IDs of servers whose data the cluster has given up
	losses   []protocol.Loss
	dedup    dedupTable

	// The first term fixes these. Only the policy reads virtualNodes.
	placement    keyspace.Placement
	virtualNodes uint64
	policy       ext.Policy

	extensions []extension
}

// A holding is a span's data: see protocol.Holding.
type holding struct {
	holder  string
	epoch   uint64
	granted bool
}

// A server stays in the table after it has left, until it has drained.
type server struct {
	protocol.Group
	durable      bool
	joined       bool
	leftByItself bool   // It asked to leave, so it may be waiting to exit.
	registered   uint64 // the config that recorded its ID
	changed      uint64 // the last config that changed its assignment
	abortedIn    uint64 // the last config that aborted a move to it; only a hint, and not saved
}

func newState(w wiring) *state {
	s := &state{wiring: w}
	s.servers, s.moves, s.expelled = map[string]*server{}, map[uint64]protocol.OpenMove{}, map[uint64]bool{}
	s.owners = newSpanTable(func(owner string) string { return owner })
	s.holdings = newSpanTable(func(h holding) string { return h.holder })
	s.misplaced = newSpanTable(func(r route) string { return r.holder })
	s.unheld = newSpanTable(func(owner string) string { return owner })
	s.policy = ranges{}
	if w.extensions != nil {
		s.extensions = w.extensions()
	}
	return s
}

// Apply makes the next config. Every rule checks before it changes anything, so
// a refused command leaves no trace.
func (s *state) Apply(command protocol.Message) (protocol.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var requestID protocol.RequestID // The other commands are harmless to repeat.
	if c, ok := command.(protocol.Deduplicated); ok {
		requestID = c.Request()
	}
	if earlier, repeated := s.dedup.find(requestID); repeated {
		return replyFrom(earlier)
	}

	s.number++
	outcome := protocol.CommandRecord{RequestID: requestID, Number: s.number}
	if refusal := s.applyWith(s.extensions, command); refusal != nil {
		s.number--
		if refusal.Code != protocol.Invalid {
			return nil, refusal // It was only told to wait, so its request ID may be used again.
		}
		outcome.Refused = refusal.Reason
	}
	s.dedup.keep(outcome)
	return replyFrom(outcome)
}

// read looks at the state under its lock.
func read[T any](s *state, look func(*state) T) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return look(s)
}

func (s *state) apply(command protocol.Message) *protocol.Refusal {
	switch c := command.(type) {
	case *protocol.Join:
		return s.join(c.Server)
	case *protocol.Leave:
		return s.leave(c)
	case *protocol.Move:
		return s.move(c.Server, c.Spans)
	case *protocol.Balance:
		return s.balance()
	case *protocol.Begin:
		return s.begin(c.Sender.Group, c.To)
	case *protocol.Commit:
		return s.commit(c.Sender.Group, c.Move)
	case *protocol.Abort:
		return s.abort(c.Move)
	case *protocol.Grant:
		return s.grant(c.Group)
	case *protocol.Register:
		return s.register(c)
	case *protocol.Recognize:
		return s.recognize(c.Sender)
	case *protocol.Redirect:
		return s.redirect(c)
	case *protocol.RecordLoss:
		return s.recordMissingData(c.Server, c.Lost)
	case *protocol.Quit:
		return s.quit(c.Sender.Group, c.Keys)
	case *protocol.Retire:
		return s.retire(c.Server)
	case *protocol.StartTerm:
		return s.startTerm(c)
	}
	return protocol.Refuse(protocol.Invalid, "%T is not a controller's command", command)
}

// touch marks a server's assignment as changed, so that its next poll fetches it.
func (s *state) touch(name string) {
	if server := s.servers[name]; server != nil {
		server.changed = s.number
	}
}

// find returns the server that group claims to be, or nil if it is not that one.
func (s *state) find(group protocol.Group) *server {
	if server := s.servers[group.Name]; server != nil && server.ID == group.ID {
		return server
	}
	return nil
}

// memberNames returns the servers that Query lists, in byte order.
func (s *state) memberNames() []string {
	var names []string
	for name, server := range s.servers {
		if server.joined {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *state) ownedBy(name string) []keyspace.Span {
	var shards []keyspace.Span
	for span := range s.owners.Of(name) {
		shards = append(shards, span)
	}
	return shards
}

func (s *state) isMember(name string) bool { return s.servers[name] != nil && s.servers[name].joined }

func (s *state) heldBy(name string) []keyspace.Span {
	var spans []keyspace.Span
	for span := range s.holdings.Of(name) {
		spans = keyspace.Extend(spans, span)
	}
	return spans
}

// startTerm begins one leader's term, which has a random ID. Numbers alone would
// not show that a controller has been restored from an old backup.
func (s *state) startTerm(c *protocol.StartTerm) *protocol.Refusal {
	if len(s.terms) == 0 {
		s.placement, s.virtualNodes = c.Placement, c.VirtualNodes
		s.choosePolicy()
	}
	s.terms = append(s.terms, protocol.LeaderTerm{ID: c.LeaderTerm, FirstNumber: s.number})
	return nil
}

// version names the current config. The first term's ID serves as the cluster's.
func (s *state) version() protocol.Version {
	return protocol.Version{Cluster: s.terms[0].ID, LeaderTerm: s.terms[len(s.terms)-1].ID, Number: s.number}
}

// made reports whether v is one of this controller's own past configs.
func (s *state) made(v protocol.Version) bool {
	lastOfTerm := s.number
	for _, term := range slices.Backward(s.terms) {
		if term.ID == v.LeaderTerm {
			return v.Number <= lastOfTerm
		}
		lastOfTerm = term.FirstNumber - 1
	}
	return false
}
