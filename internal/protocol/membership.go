package protocol

import (
	"time"

	"shardkv/internal/keyspace"
)

// A Sender opens what a server says to the controller, which listens only if
// the two share a history.
type Sender struct {
	Group   Group
	Durable bool
	Version Version // the configuration that it has applied
}

func (s *Sender) fields(c *codec) { s.Group.fields(c); c.bool(&s.Durable); s.Version.fields(c) }

// Register is a server's own Join. It succeeds if the server has joined already.
type Register struct {
	Sender    Sender
	RequestID RequestID
	// AsOf is a configuration number that the sender has seen. It may only take
	// the place of a server that registered no later, so a dead process's
	// delayed Register cannot displace the process that came after it.
	AsOf uint64
	// UnusedID is set by the controller. The server with that ID died before it
	// had stored a key, so nothing is lost with it.
	UnusedID uint64
}

func (m *Register) taggedFields(t *tags) { t.uint(2, &m.UnusedID) }

func (m *Register) fields(c *codec) { m.Sender.fields(c); m.RequestID.fields(c); c.uint(&m.AsOf) }

// CheckIn asks for the oldest configuration by which the sender may serve. The
// reply is Changed.
type CheckIn struct{ Sender Sender }

func (m *CheckIn) fields(c *codec) { m.Sender.fields(c) }

// DefaultPollInterval is how often a server polls, unless it is told otherwise.
const DefaultPollInterval = 250 * time.Millisecond

// Poll asks for the sender's Assignment, and reports how it is doing.
type Poll struct {
	Sender         Sender
	Health         Health
	IntervalMillis uint64
	Keys, Requests uint64
	Evictions      uint64
	Collecting     bool // Keys still counts some that it gave away
	Exiting        bool
	Sent           []Progress
	Lost           []Holding // for which it has no data
	Load           Load
	Figures        Figures
}

func (m *Poll) taggedFields(t *tags) {
	t.bool(2, &m.Health.FilesDeleted)
	t.uint(3, &m.Figures.Locks)
	t.uint(4, &m.Figures.Conflicts)
	t.uint(5, &m.Figures.Aborts)
	t.uint(6, &m.Figures.Clock)
	t.uint(7, &m.Figures.Bytes)
	t.uint(8, &m.Figures.Room)
	t.uint(9, (*uint64)(&m.Figures.Limit))
}

func (m *Poll) fields(c *codec) {
	m.Sender.fields(c)
	m.Health.fields(c)
	c.uint(&m.IntervalMillis)
	c.uint(&m.Keys)
	c.uint(&m.Requests)
	c.uint(&m.Evictions)
	c.bool(&m.Collecting)
	c.bool(&m.Exiting)
	list(c, &m.Sent, (*Progress).fields)
	list(c, &m.Lost, (*Holding).fields)
	m.Load.fields(c)
}

// Status returns the sender's line in a Status.
func (m *Poll) Status(name, state string) ServerStatus {
	if m.Health.ReadOnly() {
		state = "read-only"
	}
	return ServerStatus{Name: name, State: state, Health: m.Health, Keys: m.Keys, Requests: m.Requests, Evictions: m.Evictions, Figures: m.Figures}
}

// A Load is where a server's requests fall and where its keys lie, as buckets of
// the keyspace. A bucket runs from its start to the next one's.
type Load struct {
	Rate     uint64 // keys requested a second, just now, in thousandths
	Requests []LoadBucket
	Stored   []KeyBucket
	Current  bool // Stored was counted since the server's holdings last changed
}

func (m *Load) fields(c *codec) {
	c.uint(&m.Rate)
	c.bool(&m.Current)
	list(c, &m.Requests, func(t *LoadBucket, c *codec) { c.string(&t.Start); c.uint(&t.Rate); c.bool(&t.Single) })
	list(c, &m.Stored, func(s *KeyBucket, c *codec) { c.string(&s.Start); c.uint(&s.Keys); c.uint(&s.Bytes) })
}

// A LoadBucket is the requests for one part of the keyspace.
type LoadBucket struct {
	Start  string // a position
	Rate   uint64 // keys requested a second, decayed, in thousandths
	Single bool   // all of them were for Start itself
}

// A KeyBucket is what one part of the keyspace stores.
type KeyBucket struct {
	Start       string // a position
	Keys, Bytes uint64
}

// Progress is how far an outgoing move has come.
type Progress struct {
	Move   uint64
	Tally  Tally
	Frozen bool
}

func (p *Progress) fields(c *codec) { c.uint(&p.Move); p.Tally.fields(c); c.bool(&p.Frozen) }

// Quit says that the sender has stopped serving for good. The reply is Changed.
type Quit struct {
	Sender Sender
	Keys   uint64 // that go with it
}

func (m *Quit) fields(c *codec) { m.Sender.fields(c); c.uint(&m.Keys) }

// The commands that a controller gives only to its own log. They carry what it
// concluded from its clock, which its state machine may not read.
type (
	// StartTerm opens a leader term. The first one names the cluster,
	// and fixes its placement.
	StartTerm struct {
		LeaderTerm   uint64
		Placement    keyspace.Placement
		VirtualNodes uint64
	}
	// Recognize records the ID and members of a server that joined by name.
	Recognize struct{ Sender Sender }
	// Grant makes a server the holder of what it owns and nobody holds.
	Grant struct{ Group Group }
	// Redirect gives Successor what a leaving server holds for the Down owners. The
	// empty name stands for spans with no owner.
	Redirect struct {
		Server, Successor string
		Down              []string
	}
	// RecordLoss notes holdings for which their holder has no data.
	RecordLoss struct {
		Server string
		Lost   []Holding
	}
	// Retire forgets a server that has left and holds nothing.
	Retire struct{ Server string }
)

func (m *StartTerm) fields(c *codec) {
	c.uint(&m.LeaderTerm)
	c.placement(&m.Placement)
	c.uint(&m.VirtualNodes)
}
func (m *Recognize) fields(c *codec)  { m.Sender.fields(c) }
func (m *Grant) fields(c *codec)      { m.Group.fields(c) }
func (m *Redirect) fields(c *codec)   { c.string(&m.Server); c.string(&m.Successor); c.strings(&m.Down) }
func (m *RecordLoss) fields(c *codec) { c.string(&m.Server); list(c, &m.Lost, (*Holding).fields) }
func (m *Retire) fields(c *codec)     { c.string(&m.Server) }
