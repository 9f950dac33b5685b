package protocol

import (
	"bufio"
	"hash/crc32"
)

// What the sender of a move asks of the controller. Each is answered with Changed.
type (
	// Begin opens a move of all that the sender holds and To owns. The number
	// in the reply is the move's ID.
	Begin struct {
		Sender Sender
		To     string
		// The move needs Bytes of room at most, or just that much if it has been Measured.
		Bytes    uint64
		Measured bool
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
)

func (m *Begin) fields(c *codec)  { m.Sender.fields(c); c.string(&m.To) }
func (m *Commit) fields(c *codec) { m.Sender.fields(c); c.uint(&m.Move) }
func (m *Abort) fields(c *codec)  { m.Sender.fields(c); c.uint(&m.Move) }

func (m *Begin) taggedFields(t *tags) { t.uint(2, &m.Bytes); t.bool(3, &m.Measured) }

// A Chunk carries part of a move to its receiver, which stages it and replies
// with Done.
type Chunk struct {
	Receiver     uint64 // its ID: another process at the same address must refuse
	Move         uint64 // also the number of the configuration that opened it
	Last         bool
	Rows         []Row
	Idle         []uint64 // optional: nanoseconds since each row was used
	Deleted      []RowID
	DedupRecords []DedupRecord
	Tally        Tally // of the move, up to and including this chunk
}

func (m *Chunk) fields(c *codec) {
	c.uint(&m.Receiver)
	c.uint(&m.Move)
	c.bool(&m.Last)
	c.share(SharedBytes, func() { list(c, &m.Rows, (*Row).fields) })
	c.uints(&m.Idle)
	list(c, &m.Deleted, func(id *RowID, c *codec) { c.string(&id.Key) })
	list(c, &m.DedupRecords, (*DedupRecord).fields)
	m.Tally.fields(c)
}

func (m *Chunk) taggedFields(t *tags) {
	t.columns(2, len(m.Rows), func(i int) *Column { return &m.Rows[i].Column })
	t.columns(3, len(m.Deleted), func(i int) *Column { return &m.Deleted[i].Column })
}

// A Tally is what both ends of a move count, to prove that they saw the same.
type Tally struct{ Chunks, Keys, Checksum uint64 }

func (t *Tally) fields(c *codec) { c.uint(&t.Chunks); c.uint(&t.Keys); c.uint(&t.Checksum) }

// Add returns the tally after one more chunk.
func (t Tally) Add(chunk *Chunk) Tally {
	sum := checksum(t.Checksum)
	content := bufio.NewWriter(&sum)
	Body{Message: &Chunk{Last: chunk.Last, Rows: chunk.Rows, Deleted: chunk.Deleted, DedupRecords: chunk.DedupRecords}}.Encode(content)
	_ = content.Flush() // A checksum takes whatever it is given.
	return Tally{
		Chunks:   t.Chunks + 1,
		Keys:     t.Keys + uint64(len(chunk.Rows)+len(chunk.Deleted)),
		Checksum: uint64(sum),
	}
}

type checksum uint32

func (c *checksum) Write(p []byte) (int, error) {
	*c = checksum(crc32.Update(uint32(*c), crc32.IEEETable, p))
	return len(p), nil
}

// Notify tells a server that there is a newer configuration to poll
// for. Nothing depends on its arrival.
type Notify struct{}

func (*Notify) fields(*codec) {}

// The commands that a server gives only to its own log.
type (
	// Freeze stops serving an outgoing move's spans.
	Freeze struct{ Move uint64 }
	// CollectGarbage deletes a bounded number of rows that the server no longer holds.
	CollectGarbage struct{}
	// AgeDedupRecords tells the state that time has passed.
	AgeDedupRecords struct{}
	// Identify gives a new server its ID. Only the first one counts.
	Identify struct{ ID uint64 }
)

func (m *Freeze) fields(c *codec)      { c.uint(&m.Move) }
func (*CollectGarbage) fields(*codec)  {}
func (*AgeDedupRecords) fields(*codec) {}
func (m *Identify) fields(c *codec)    { c.uint(&m.ID) }
