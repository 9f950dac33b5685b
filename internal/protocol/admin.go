package protocol

import "shardkv/internal/keyspace"

// A Version names one configuration. The zero Version is "none yet".
type Version struct {
	Cluster uint64
	// LeaderTerm is drawn at random whenever a controller starts to lead. A controller
	// restored from a backup reuses numbers, but not eras.
	LeaderTerm uint64
	Number     uint64
}

func (v *Version) fields(c *codec) { c.uint(&v.Cluster); c.uint(&v.LeaderTerm); c.uint(&v.Number) }

// A Group is a server as the cluster sees it: one name, one set of data, and
// usually one member.
type Group struct {
	Name    string
	ID      uint64   // lives and dies with the data; 0 until the server has been heard from
	Members []string // addresses
}

func (g *Group) fields(c *codec) { c.string(&g.Name); c.uint(&g.ID); c.strings(&g.Members) }

// Query asks for the Config. The reply is Done if the sender has it already.
type Query struct{ Have Version }

func (m *Query) fields(c *codec) { m.Have.fields(c) }

// A Config is the whole configuration, as clients need it.
type Config struct {
	Version   Version
	Placement keyspace.Placement
	Groups    []Group // those that have joined, then those that are only draining
	Joined    uint64  // how many have joined
	Shards    []GroupSpan
	Holdings  []GroupSpan
}

func (m *Config) fields(c *codec) {
	m.Version.fields(c)
	c.placement(&m.Placement)
	list(c, &m.Groups, (*Group).fields)
	c.uint(&m.Joined)
	assignment := func(a *GroupSpan, c *codec) {
		c.span(&a.Span)
		if c.uint(&a.Group); c.mode == decoding && a.Group >= uint64(len(m.Groups)) {
			c.fail()
		}
	}
	list(c, &m.Shards, assignment)
	list(c, &m.Holdings, assignment)
}

// An GroupSpan ties a span to an index of Config.Groups.
type GroupSpan struct {
	Span  keyspace.Span
	Group uint64
}

// An operator's commands. Each has a ticket, so that a retry is harmless, and
// each is answered with Changed.
type (
	// Join adds a server that owns nothing.
	Join struct {
		RequestID RequestID
		Server    string
	}
	// Leave removes a server, and gives its shards to another.
	Leave struct {
		RequestID RequestID
		Server    string
		Force     bool   // give up on its data
		ID        uint64 // set when the server itself asks
		Successor string // set by the controller; empty means the first in byte order
	}
	// Move makes a server the owner of the spans.
	Move struct {
		RequestID RequestID
		Server    string
		Spans     []keyspace.Span
	}
	// Balance splits the keyspace evenly.
	Balance struct{ RequestID RequestID }
)

func (m *Join) fields(c *codec)    { m.RequestID.fields(c); c.string(&m.Server) }
func (m *Move) fields(c *codec)    { m.RequestID.fields(c); c.string(&m.Server); c.spans(&m.Spans) }
func (m *Balance) fields(c *codec) { m.RequestID.fields(c) }

func (m *Leave) fields(c *codec) {
	m.RequestID.fields(c)
	c.string(&m.Server)
	c.bool(&m.Force)
	c.uint(&m.ID)
	c.string(&m.Successor)
}

// Changed says which configuration first shows a command's effect.
type Changed struct{ Number uint64 }

func (m *Changed) fields(c *codec) { c.uint(&m.Number) }
