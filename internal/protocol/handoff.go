package protocol

import (
	"bufio"
	"hash/crc32"
)

// An Row is a stored key.
type Row struct {
	Key, Value string
	Tag        uint64 // see RequestID.Tag
}

func (i *Row) fields(c *codec) { c.string(&i.Key); c.string(&i.Value); c.uint(&i.Tag) }

// Size returns the length of the key and the value.
func (i Row) Size() int { return len(i.Key) + len(i.Value) }

// A DedupRecord records what a caller's latest write did, so that a retry is
// answered and not applied again.
type DedupRecord struct {
	RequestID RequestID
	Lifetime  uint64 // AgeDedupRecords commands still to survive
	Keys      []string
	Results   []Result // one for each key
}

func (r *DedupRecord) fields(c *codec) {
	r.RequestID.fields(c)
	c.uint(&r.Lifetime)
	c.strings(&r.Keys)
	if list(c, &r.Results, (*Result).fields); c.mode == decoding && len(r.Keys) != len(r.Results) {
		c.fail()
	}
}

// A Chunk carries part of a move to its receiver, which stages it and replies
// with Done.
type Chunk struct {
	Receiver     uint64 // its ID: another process at the same address must refuse
	Move         uint64 // also the number of the configuration that opened it
	Last         bool
	Rows         []Row
	Idle         []uint64 // from a cache: nanoseconds since each item was used
	Deleted      []string
	DedupRecords []DedupRecord
	Tally        Tally // of the move, up to and including this chunk
}

func (m *Chunk) fields(c *codec) {
	c.uint(&m.Receiver)
	c.uint(&m.Move)
	c.bool(&m.Last)
	c.share(passingBytes, func() { list(c, &m.Rows, (*Row).fields) })
	c.uints(&m.Idle)
	c.strings(&m.Deleted)
	list(c, &m.DedupRecords, (*DedupRecord).fields)
	m.Tally.fields(c)
}

// A Tally is what both ends of a move count, to prove that they saw the same.
type Tally struct{ Chunks, Keys, Checksum uint64 }

func (t *Tally) fields(c *codec) { c.uint(&t.Chunks); c.uint(&t.Keys); c.uint(&t.Checksum) }

// Add returns the tally after one more chunk.
func (t Tally) Add(chunk *Chunk) Tally {
	sum := checksum(t.Checksum)
	content := bufio.NewWriter(&sum)
	Body{&Chunk{Last: chunk.Last, Rows: chunk.Rows, Deleted: chunk.Deleted, DedupRecords: chunk.DedupRecords}}.Encode(content)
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

// Notify tells a move's receiver that there is a newer configuration to poll
// for. Nothing depends on its arrival.
type Notify struct{}

func (*Notify) fields(*codec) {}

// The commands that a server gives only to its own log.
type (
	// Freeze stops serving an outgoing move's spans.
	Freeze struct{ Move uint64 }
	// CollectGarbage deletes a bounded number of keys that the server no longer holds.
	CollectGarbage struct{}
	// AgeDedupRecords is the logged passing of time.
	AgeDedupRecords struct{}
	// Evict deletes those of a cache's keys that still have the given tags.
	Evict struct{ Rows []Row }
	// Identify gives a new server its ID. Only the first one counts.
	Identify struct{ ID uint64 }
)

func (m *Freeze) fields(c *codec)      { c.uint(&m.Move) }
func (*CollectGarbage) fields(*codec)  {}
func (*AgeDedupRecords) fields(*codec) {}
func (m *Evict) fields(c *codec)       { list(c, &m.Rows, (*Row).fields) }
func (m *Identify) fields(c *codec)    { c.uint(&m.ID) }
