package protocol

import "shardkv/internal/keyspace"

// The messages of load balancing.

// A Load is where a server's requests fall and where its keys lie, as pieces of
// the keyspace. A piece runs from its start to the next one's.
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

// LoadBucket is the requests for one piece.
type LoadBucket struct {
	Start  string // a position
	Rate   uint64 // keys requested a second, decayed, in thousandths
	Single bool   // all of them were for Start itself
}

// KeyBucket is what one piece stores.
type KeyBucket struct {
	Start       string // a position
	Keys, Bytes uint64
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

func (m *Pause) fields(c *codec) { m.RequestID.fields(c); c.bool(&m.Paused) }

// QueryPlan asks what a balancer would do now. The reply is Plan.
type QueryPlan struct{}

func (*QueryPlan) fields(*codec) {}

// A Plan is a balancer's intentions, as sentences.
type Plan struct{ Lines []string }

func (m *Plan) fields(c *codec) { c.strings(&m.Lines) }
