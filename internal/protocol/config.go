package protocol

import (
	"sort"

	"shardkv/internal/keyspace"
)

// A Version names one configuration. The zero Version is "none yet".
type Version struct {
	Cluster uint64
	// LeaderTerm is drawn at random whenever a controller starts to lead. A controller
	// restored from a backup reuses numbers, but not leader terms.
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
type Query struct {
	Have           Version
	AcceptsChanges bool // The reply may say only what has changed since.
}

func (m *Query) fields(c *codec)      { m.Have.fields(c) }
func (m *Query) taggedFields(t *tags) { t.bool(2, &m.AcceptsChanges) }

// A Config is the whole configuration, as clients need it.
type Config struct {
	Version   Version
	Placement keyspace.Placement
	Groups    []Group // those that have joined, then those that are only draining
	Joined    uint64  // how many have joined
	Shards    []GroupSpan
	Holdings  []GroupSpan

	ClusterVersion uint64 // 0 in a cluster that is at version 1
	Durable        bool   // The controller would come back from a restart with this cluster.
}

func (m *Config) taggedFields(t *tags) {
	t.uint(2, &m.ClusterVersion)
	t.bool(3, &m.Durable)
}

func (m *Config) fields(c *codec) {
	m.Version.fields(c)
	c.placement(&m.Placement)
	list(c, &m.Groups, (*Group).fields)
	c.uint(&m.Joined)
	groupSpan := func(a *GroupSpan, c *codec) {
		a.fields(c)
		if c.mode == decoding && a.Group >= uint64(len(m.Groups)) {
			c.fail()
		}
	}
	list(c, &m.Shards, groupSpan)
	list(c, &m.Holdings, groupSpan)
}

// ServerOf returns where a key goes, which is to its holder. While it has none it
// goes to its owner, whom the request prompts to poll and be granted the span.
func (m *Config) ServerOf(key string) (server *Group, found bool) {
	placed := m.Placement.Place(key)
	for _, spans := range [][]GroupSpan{m.Holdings, m.Shards} {
		// The spans are in order, so this finds the last that starts at or before the key.
		i := sort.Search(len(spans), func(i int) bool { return keyspace.Compare(spans[i].Span.Start, placed) > 0 }) - 1
		if i >= 0 && spans[i].Span.EndsAfter(placed) {
			return &m.Groups[spans[i].Group], true
		}
	}
	return nil, false
}

// A GroupSpan ties a span to an index of Config.Groups.
type GroupSpan struct {
	Span  keyspace.Span
	Group uint64
}

func (s *GroupSpan) fields(c *codec) { c.span(&s.Span); c.uint(&s.Group) }

// An Assignment is what one server needs to know of a config. It is the reply to
// a Poll. As a logged command, it makes the server apply that config.
type Assignment struct {
	Version   Version
	Unchanged bool // since the polled version; the rest is then empty
	Placement keyspace.Placement
	Joined    bool
	Holdings  []Holding
	Moves     []OpenMove // from it and to it
	Owed      []string   // the other owners of spans that it holds

	ClusterVersion uint64 // 0 in a cluster that is at version 1

	// If Since is set, Holdings has only what is new since the config of that
	// number, and Dropped has the start of each holding that is gone. Such an
	// Assignment is completed as it arrives, and is never logged.
	Since   uint64
	Dropped []string
}

func (m *Assignment) taggedFields(t *tags) {
	t.uint(2, &m.ClusterVersion)
	t.uint(3, &m.Since)
	t.strings(4, &m.Dropped)
}

func (m *Assignment) fields(c *codec) {
	m.Version.fields(c)
	c.bool(&m.Unchanged)
	c.placement(&m.Placement)
	c.bool(&m.Joined)
	list(c, &m.Holdings, (*Holding).fields)
	list(c, &m.Moves, (*OpenMove).fields)
	c.strings(&m.Owed)
}

// A Holding is a span whose data is at one server.
type Holding struct {
	Span keyspace.Span
	// Epoch is the number of the configuration that granted the span, or the ID
	// of the move that brought it. It tells this data from an older copy. Where
	// holdings have been joined, it is the oldest of theirs.
	Epoch   uint64
	Granted bool // it began empty, so having no data for it is no loss
}

func (h *Holding) fields(c *codec) { c.span(&h.Span); c.uint(&h.Epoch); c.bool(&h.Granted) }

// HoldingsNotIn returns the holdings of a that are not in b. Both are in order.
func HoldingsNotIn(a, b []Holding) (rest []Holding) {
	for _, h := range a {
		for len(b) > 0 && b[0].Span.Start < h.Span.Start {
			b = b[1:]
		}
		if len(b) == 0 || b[0] != h {
			rest = append(rest, h)
		}
	}
	return rest
}

// An OpenMove has begun, and is neither committed nor aborted.
type OpenMove struct {
	ID       uint64 // the number of the configuration that opened it
	From, To Group
	Spans    []keyspace.Span
}

func (m *OpenMove) fields(c *codec) {
	c.uint(&m.ID)
	m.From.fields(c)
	m.To.fields(c)
	c.spans(&m.Spans)
}

// An operator's commands. Each has a request ID, so that a retry is harmless, and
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
		UnusedID  uint64 // as in Register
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

func (m *Leave) taggedFields(t *tags) { t.uint(2, &m.UnusedID) }

// A Deduplicated command has its effect once, however often it reaches the controller.
type Deduplicated interface {
	Message
	Request() RequestID
}

func (m *Join) Request() RequestID     { return m.RequestID }
func (m *Leave) Request() RequestID    { return m.RequestID }
func (m *Move) Request() RequestID     { return m.RequestID }
func (m *Balance) Request() RequestID  { return m.RequestID }
func (m *Register) Request() RequestID { return m.RequestID }

// Changed says which configuration first shows a command's effect.
type Changed struct{ Number uint64 }

func (m *Changed) fields(c *codec) { c.uint(&m.Number) }
