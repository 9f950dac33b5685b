package protocol

import "shardkv/internal/keyspace"

// A Sender opens what a server says to the controller, which listens only if
// the two share a history.
type Sender struct {
	Group   Group
	Durable bool
	Version Version // the configuration that it has adopted
}

func (s *Sender) fields(c *codec) { s.Group.fields(c); c.bool(&s.Durable); s.Version.fields(c) }

// Register is a server's own Join. It succeeds if the server has joined already.
type Register struct {
	Sender    Sender
	RequestID RequestID
	// AsOf is a configuration number that the sender has seen. It may only take
	// the place of a server that registered no later, so a dead process's
	// delayed Register cannot unseat its successor.
	AsOf uint64
}

func (m *Register) fields(c *codec) { m.Sender.fields(c); m.RequestID.fields(c); c.uint(&m.AsOf) }

// CheckIn asks for the oldest configuration by which the sender may serve. The
// reply is Changed.
type CheckIn struct{ Sender Sender }

func (m *CheckIn) fields(c *codec) { m.Sender.fields(c) }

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
	return ServerStatus{Name: name, State: state, Health: m.Health, Keys: m.Keys, Requests: m.Requests, Evictions: m.Evictions}
}

// Progress is how far an outgoing move has come.
type Progress struct {
	Move   uint64
	Tally  Tally
	Frozen bool
}

func (p *Progress) fields(c *codec) { c.uint(&p.Move); p.Tally.fields(c); c.bool(&p.Frozen) }

// A Assignment is what one server needs of a configuration. As a logged command, it
// makes the server adopt that configuration.
type Assignment struct {
	Version   Version
	Unchanged bool // since the polled version; the rest is then empty
	Placement keyspace.Placement
	Joined    bool
	Holdings  []Holding
	Moves     []OpenMove // from it and to it
	Owed      []string   // the other owners of spans that it holds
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

// A holder's requests. Each is answered with Changed.
type (
	// Begin opens a move of all that the sender holds and To owns. The number
	// in the reply is the move's ID.
	Begin struct {
		Sender Sender
		To     string
	}
	// Commit makes an open move's receiver the holder.
	Commit struct {
		Sender Sender
		Move   uint64
	}
	// Abort closes a move, and leaves the holder as it was.
	Abort struct {
		Sender Sender
		Move   uint64
	}
	// Quit says that the sender has stopped serving for good.
	Quit struct {
		Sender Sender
		Keys   uint64 // that go with it
	}
)

func (m *Begin) fields(c *codec)  { m.Sender.fields(c); c.string(&m.To) }
func (m *Commit) fields(c *codec) { m.Sender.fields(c); c.uint(&m.Move) }
func (m *Abort) fields(c *codec)  { m.Sender.fields(c); c.uint(&m.Move) }
func (m *Quit) fields(c *codec)   { m.Sender.fields(c); c.uint(&m.Keys) }

// The commands that a controller gives only to its own log. They carry what it
// concluded from its clock, which its state machine may not read.
type (
	// StartTerm opens a leader's time in office. The first one names the cluster,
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
