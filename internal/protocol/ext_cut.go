package protocol

import "shardkv/internal/keyspace"

// These are the messages of a backup. None of them is logged. Package ext/cut
// explains them.

func init() {
	register[Cut](35, addedInVersion2)
	register[CutTaken](36, addedInVersion2)
	register[ReadCut](37, addedInVersion2)
}

// A CutStep is what a Cut asks for.
type CutStep uint8

// The steps, in their order. The first two go to a group's leader, and the others
// to the member that took the cut.
const (
	PrepareCut CutStep = iota // catch up with the config, and change nothing
	TakeCut                   // pause the writes, and take a snapshot
	ConfirmCut                // refuse if anything has changed since, and end the pause
	KeepCut                   // the caller is still alive
	DropCut                   // end the pause, and close the snapshot
)

// Cut is one step of a server's part in a backup. The reply to TakeCut is
// CutTaken, and the reply to any other step is Done.
type Cut struct {
	Step   CutStep
	Config uint64 // the sender's, in the first two steps
	ID     uint64 // from CutTaken, in the later steps

	PauseMillis uint64 // in TakeCut: when the pause ends by itself
}

func (m *Cut) fields(c *codec) {
	enum(c, &m.Step, DropCut)
	c.uint(&m.Config)
	c.uint(&m.ID)
	c.uint(&m.PauseMillis)
}

// CutTaken describes a snapshot that one member keeps for a backup.
type CutTaken struct {
	ID      uint64
	Address string
	Keys    uint64          // roughly, for a progress bar
	Spans   []keyspace.Span // those whose rows it has in full
	Homes   []keyspace.Span // where it has records of transactions
}

func (m *CutTaken) fields(c *codec) {
	c.uint(&m.ID)
	c.string(&m.Address)
	c.uint(&m.Keys)
	c.spans(&m.Spans)
	c.spans(&m.Homes)
}

// ReadCut asks for a Page of a cut's rows, in all columns.
type ReadCut struct {
	ID    uint64
	Spans []keyspace.Span
	From  string // a placed key
}

func (m *ReadCut) fields(c *codec) { c.uint(&m.ID); c.spans(&m.Spans); c.string(&m.From) }
