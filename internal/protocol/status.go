package protocol

import (
	"slices"

	"shardkv/internal/keyspace"
)

// QueryStatus asks for the Status.
type QueryStatus struct{}

func (*QueryStatus) fields(*codec) {}

// Status is how the cluster is doing, as far as the controller has heard.
type Status struct {
	Number     uint64
	Placement  keyspace.Placement
	Controller Health
	Servers    []ServerStatus
	Moves      []MoveStatus
	Losses     []Loss
	Pending    []string // why the data is not yet all at its owners
	Warnings   []string

	ClusterVersion uint64 // 0 in a cluster that is at version 1
}

func (m *Status) taggedFields(t *tags) {
	t.uint(2, &m.ClusterVersion)
	hasFigures := func(s ServerStatus) bool { return s.Figures != Figures{} }
	if t.reading || slices.ContainsFunc(m.Servers, hasFigures) {
		t.packed(3, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Locks })
		t.packed(4, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Conflicts })
		t.packed(5, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Aborts })
		t.packed(6, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Clock })
	}
	hasSize := func(s ServerStatus) bool { return s.Figures.Bytes > 0 || s.Figures.Limit != NoLimit }
	if t.reading || slices.ContainsFunc(m.Servers, hasSize) {
		t.packed(7, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Bytes })
		t.packed(8, len(m.Servers), func(i int) *uint64 { return &m.Servers[i].Figures.Room })
		t.packed(9, len(m.Servers), func(i int) *uint64 { return (*uint64)(&m.Servers[i].Figures.Limit) })
	}
}

func (m *Status) fields(c *codec) {
	c.uint(&m.Number)
	c.placement(&m.Placement)
	m.Controller.fields(c)
	list(c, &m.Servers, (*ServerStatus).fields)
	list(c, &m.Moves, (*MoveStatus).fields)
	list(c, &m.Losses, (*Loss).fields)
	c.strings(&m.Pending)
	c.strings(&m.Warnings)
}

// ServerStatus is one server as of its last poll.
type ServerStatus struct {
	Name, State               string
	Health                    Health
	Keys, Requests, Evictions uint64
	Figures                   Figures
}

// Figures are what a server reports only in a cluster that is at version 2.
type Figures struct {
	Locks, Conflicts, Aborts uint64 // of transactions
	Clock                    uint64 // its time, in nanoseconds since 1970

	Bytes uint64 // of the keys and values that it stores
	// Room is how much more it may store, counted as room.Cost counts. No room
	// means that it is full, unless its Limit is NoLimit.
	Room  uint64
	Limit Limit
}

// A Limit is what a server will run out of first.
type Limit uint64

// The limits.
const (
	NoLimit Limit = iota
	MemoryLimit
	DiskLimit
)

func (s *ServerStatus) fields(c *codec) {
	c.string(&s.Name)
	c.string(&s.State)
	s.Health.fields(c)
	c.uint(&s.Keys)
	c.uint(&s.Requests)
	c.uint(&s.Evictions)
}

// MoveStatus is an open move, and how many keys it has sent.
type MoveStatus struct {
	Move   OpenMove
	Keys   uint64
	Frozen bool // as of the sender's last poll
}

func (s *MoveStatus) fields(c *codec) { s.Move.fields(c); c.uint(&s.Keys); c.bool(&s.Frozen) }

// A Loss is spans whose only copy is gone.
type Loss struct {
	Server string
	Spans  []keyspace.Span
	Reason string
}

func (l *Loss) fields(c *codec) { c.string(&l.Server); c.spans(&l.Spans); c.string(&l.Reason) }
