package shardcontroller

import (
	"slices"
	"sync"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// state is the cluster's configuration, as a replica.Machine. It keeps two maps
// over the keyspace. Operators edit the first, at once; the second catches up,
// one committed move at a time.
type state struct {
	mu sync.RWMutex
	configuration
}

type configuration struct {
	number uint64 // of the current configuration
	eras   []protocol.LeaderTerm

	placement keyspace.Placement

	owners   keyspace.Map[string]  // where each span should be
	holdings keyspace.Map[holding] // where its data is

	servers  map[string]*server
	moves    map[uint64]protocol.OpenMove
	moving   keyspace.Map[uint64] // the same moves, by span
	expelled map[uint64]bool      // IDs whose data the cluster gave up on
	losses   []protocol.Loss
	receipts receipts
	extras
}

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
	leftByItself bool
	registered   uint64 // the configuration that recorded its ID
	changed      uint64 // the last one that changed its part
}

func newState() *state { return &state{configuration: newConfiguration()} }

func newConfiguration() configuration {
	return configuration{servers: map[string]*server{}, moves: map[uint64]protocol.OpenMove{}, expelled: map[uint64]bool{}, extras: newExtras()}
}

// Apply makes the next configuration. Every rule checks before it changes
// anything, so a refused command leaves no trace.
func (s *state) Apply(command protocol.Message) (protocol.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requestID := ticketOf(command)
	if earlier, repeated := s.receipts.find(requestID); repeated {
		return replay(earlier)
	}
	s.number++
	outcome := receipt{RequestID: requestID, Number: s.number}
	if refusal := s.dispatchWithExtras(command); refusal != nil {
		s.number--
		if refusal.Code != protocol.Invalid {
			return nil, refusal
		}
		outcome.Refused = refusal.Reason
	}
	s.receipts.keep(outcome)
	return replay(outcome)
}

func (s *state) dispatch(command protocol.Message) *protocol.Refusal {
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
		return s.register(c.Sender, c.AsOf)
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
		return s.startEra(c.LeaderTerm)
	}
	return protocol.Refuse(protocol.Invalid, "%T is not a controller's command", command)
}

// touch marks a server's part as changed, so that its next poll fetches it.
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

// joinedNames returns the servers that Query lists, in byte order.
func (s *state) joinedNames() []string {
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
	for span, owner := range s.owners.All() {
		if owner == name {
			shards = append(shards, span)
		}
	}
	return shards
}

func (s *state) isMember(name string) bool { return s.servers[name] != nil && s.servers[name].joined }

func (s *state) heldBy(name string) []keyspace.Span {
	var spans []keyspace.Span
	for span, h := range s.holdings.All() {
		if h.holder == name {
			spans = keyspace.Extend(spans, span)
		}
	}
	return spans
}
