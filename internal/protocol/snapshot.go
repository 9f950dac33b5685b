package protocol

import "shardkv/internal/keyspace"

// The records of snapshots. Like logged commands, they are stored on disk, so a
// new field in one is a new format.

// ServerState is all of a server's state but its rows and deduplication records, which
// follow in Chunks.
type ServerState struct {
	ID         uint64
	Evicted    uint64
	Assignment Assignment
	Lost       []keyspace.Span
	Orphaned   []keyspace.Span
	Frozen     []uint64 // moves
	Staged     []Staged
	Capacity   uint64 // the last that was logged, or 0
	Stamps     uint64 // how many have been given to transactions and locks

	ControllerMembers []string // the last that were logged, if any
}

func (m *ServerState) taggedFields(t *tags) {
	t.uint(2, &m.Capacity)
	t.uint(3, &m.Stamps)
	t.strings(4, &m.ControllerMembers)
}

func (m *ServerState) fields(c *codec) {
	c.uint(&m.ID)
	c.uint(&m.Evicted)
	m.Assignment.fields(c)
	c.spans(&m.Lost)
	c.spans(&m.Orphaned)
	c.uints(&m.Frozen)
	list(c, &m.Staged, (*Staged).fields)
}

// Staged is how much of an incoming move has arrived.
type Staged struct {
	Move     uint64
	Tally    Tally
	Keys     uint64
	Complete bool
}

func (s *Staged) fields(c *codec) {
	c.uint(&s.Move)
	s.Tally.fields(c)
	c.uint(&s.Keys)
	c.bool(&s.Complete)
}

// ControllerState is all of a controller's state.
type ControllerState struct {
	Number       uint64
	Placement    keyspace.Placement
	VirtualNodes uint64
	LeaderTerms  []LeaderTerm
	Servers      []ServerEntry
	Shards       []Shard
	Holdings     []HeldBy
	Moves        []OpenMove
	Expelled     []uint64
	Losses       []Loss
	DedupRecords []CommandRecord // oldest caller first
}

func (m *ControllerState) fields(c *codec) {
	c.uint(&m.Number)
	c.placement(&m.Placement)
	c.uint(&m.VirtualNodes)
	list(c, &m.LeaderTerms, func(e *LeaderTerm, c *codec) { c.uint(&e.ID); c.uint(&e.FirstNumber) })
	list(c, &m.Servers, (*ServerEntry).fields)
	list(c, &m.Shards, (*Shard).fields)
	list(c, &m.Holdings, func(h *HeldBy, c *codec) { h.Holding.fields(c); c.string(&h.Holder) })
	list(c, &m.Moves, (*OpenMove).fields)
	c.uints(&m.Expelled)
	list(c, &m.Losses, (*Loss).fields)
	list(c, &m.DedupRecords, func(r *CommandRecord, c *codec) { r.RequestID.fields(c); c.uint(&r.Number); c.string(&r.Refused) })
}

// The parts of a ControllerState.
type (
	// A LeaderTerm is the time for which one leader ran the controller.
	LeaderTerm struct{ ID, FirstNumber uint64 }
	// A Shard is a span and its owner.
	Shard struct {
		Span  keyspace.Span
		Owner string
	}
	// HeldBy is a holding and its holder.
	HeldBy struct {
		Holding Holding
		Holder  string
	}
	// A CommandRecord is how an operator's command ended.
	CommandRecord struct {
		RequestID RequestID
		Number    uint64
		Refused   string // the reason, if it was invalid
	}
	// A ServerEntry is what a controller knows of a server.
	ServerEntry struct {
		Group                         Group
		Durable, Joined, LeftByItself bool
		Registered, Changed           uint64
	}
)

func (s *Shard) fields(c *codec) { c.span(&s.Span); c.string(&s.Owner) }

func (e *ServerEntry) fields(c *codec) {
	e.Group.fields(c)
	c.bool(&e.Durable)
	c.bool(&e.Joined)
	c.bool(&e.LeftByItself)
	c.uint(&e.Registered)
	c.uint(&e.Changed)
}
