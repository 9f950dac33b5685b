package protocol

import "shardkv/internal/keyspace"

// These are the messages of balancing by load.

func init() {
	register[QueryKeyStats](90)
	register[Load](91)
	register[QuerySurvey](92)
	register[Survey](93)
	register[Rebalance](94)
	register[Consolidate](95)
	register[Pause](96)
	register[QueryPlan](97)
	register[Plan](98)
	register[Marks](123)
}

// QueryKeyStats asks a server for a Load whose keys were counted just now.
type QueryKeyStats struct{}

func (*QueryKeyStats) fields(*codec) {}

// QuerySurvey asks the controller for the Survey.
type QuerySurvey struct{}

func (*QuerySurvey) fields(*codec) {}

// A Survey is all that the controller knows, as of one configuration.
type Survey struct {
	Config Config
	Status Status
	Loads  []Load // one for each of Status.Servers; empty for a server that is down
	Marks  Marks
}

func (m *Survey) fields(c *codec) {
	m.Config.fields(c)
	m.Status.fields(c)
	list(c, &m.Loads, (*Load).fields)
	m.Marks.fields(c)
}

// Marks tell an operator's work from a balancer's. They are also a record of a
// controller's snapshot.
type Marks struct {
	Pins   []Pin
	Cuts   []string // the bounds between shards that a Rebalance made, in order
	Paused bool
}

func (m *Marks) fields(c *codec) {
	list(c, &m.Pins, func(p *Pin, c *codec) { c.span(&p.Span); c.uint(&p.Number) })
	c.strings(&m.Cuts)
	c.bool(&m.Paused)
}

// A Pin is a span that an operator moved, in the configuration with that number.
type Pin struct {
	Span   keyspace.Span
	Number uint64
}

// A balancer's commands. Each is refused unless the configuration is still AsOf,
// so none can undo a change that its author had not seen. Each is answered with Changed.
type (
	// Rebalance makes each span one shard of its owner, in order.
	Rebalance struct {
		AsOf   uint64
		Shards []Shard
		Unpin  []keyspace.Span
	}
	// Consolidate joins the neighbouring holdings of servers that have caught up.
	Consolidate struct {
		AsOf    uint64
		Servers []string
	}
)

func (m *Rebalance) fields(c *codec) {
	c.uint(&m.AsOf)
	list(c, &m.Shards, (*Shard).fields)
	c.spans(&m.Unpin)
}

func (m *Consolidate) fields(c *codec) { c.uint(&m.AsOf); c.strings(&m.Servers) }

// Pause stops or restarts a balancer. The reply is Changed.
type Pause struct {
	RequestID RequestID
	Paused    bool
}

// Request implements Deduplicated.
func (m *Pause) Request() RequestID { return m.RequestID }

func (m *Pause) fields(c *codec) { m.RequestID.fields(c); c.bool(&m.Paused) }

// QueryPlan asks what a balancer would do now. The reply is Plan.
type QueryPlan struct{}

func (*QueryPlan) fields(*codec) {}

// A Plan is a balancer's intentions, as sentences.
type Plan struct{ Lines []string }

func (m *Plan) fields(c *codec) { c.strings(&m.Lines) }

// StatusIn returns the Status that a reply is or holds, or nil. The dashboard reads
// a Survey, so what is added to a Status must be added there too.
func StatusIn(reply Message) *Status {
	switch r := reply.(type) {
	case *Status:
		return r
	case *Survey:
		if r != nil {
			return &r.Status
		}
	}
	return nil
}
