package protocol

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"shardkv/common"
)

// NewID returns a random identity that is not zero.
func NewID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return binary.BigEndian.Uint64(random[:]) | 1
}

// A Row is one thing that a server stores about a key. A plain key has one row,
// its value. An extension may keep more rows at the key, in columns of its own,
// and moves and snapshots carry them along.
type Row struct {
	Key, Value string
	Tag        uint64 // see RequestID.Tag
	Column     Column // only a Chunk encodes it
}

func (r *Row) fields(c *codec) { c.string(&r.Key); c.string(&r.Value); c.uint(&r.Tag) }

// ID returns where the row is stored.
func (r Row) ID() RowID { return RowID{r.Key, r.Column} }

// Size returns the length of the key and the value.
func (r Row) Size() int { return len(r.Key) + len(r.Value) }

// EntryOverhead is counted for each entry of a message whose size is bounded, so
// that the number of tiny entries is bounded too.
const EntryOverhead = 16

// A RowID names a row. With only a Key, it names that key's value.
type RowID struct {
	Key    string
	Column Column
}

// A Column tells the rows of one key apart.
type Column uint8

// ValueColumn has the value that Get returns. Any other column needs Version2.
const ValueColumn Column = 0

// A RequestID names one write, however often it is sent. A caller has one write
// in flight at a time, and numbers them upwards.
type RequestID struct{ Caller, Seq uint64 }

func (t *RequestID) fields(c *codec) { c.uint(&t.Caller); c.uint(&t.Seq) }

// Tag returns the hash that a row keeps of the write that made it.
func (t RequestID) Tag() uint64 {
	// The multiplier is odd, so one caller's tags never repeat.
	return t.Caller + t.Seq*0x9e3779b97f4a7c15
}

// A DedupRecord says what a caller's latest write did, so that a retry gets the
// same answer and is not applied again.
type DedupRecord struct {
	RequestID RequestID
	Lifetime  uint64 // how many more AgeDedupRecords commands it survives
	Keys      []string
	Results   []Result // one for each key
}

func (r *DedupRecord) fields(c *codec) {
	r.RequestID.fields(c)
	c.uint(&r.Lifetime)
	c.strings(&r.Keys)
	list(c, &r.Results, (*Result).fields)
	if c.mode == decoding && len(r.Keys) != len(r.Results) {
		c.fail()
	}
}

// Size returns the length of the keys and the values in the record.
func (r DedupRecord) Size() (size int) {
	for i, key := range r.Keys {
		size += len(key) + len(r.Results[i].Value)
	}
	return size
}

// Large reports whether the record is worth replacing by a Release.
func (r DedupRecord) Large() bool { return len(r.Keys) >= LargeRecordKeys || r.Size() > 8<<10 }

// LargeRecordKeys is how many keys make a deduplication record large.
const LargeRecordKeys = 16

// Read is Get and MultiGet. Its reply is Results.
type Read struct {
	Config  uint64 // the sender's configuration number, or 0 if it has none
	Split   bool   // by that configuration, other keys of the call are elsewhere
	Bare    bool   // sizes are wanted, and no values
	Bulk    bool   // it came on the connection for large values
	Batched bool   // each key is another caller's Get
	Keys    []string

	// Detailed asks for deadlines, and for a tag for each absent key. It is not
	// encoded: the sender announces its version instead, which an older server never sees.
	Detailed bool
}

func (m *Read) fields(c *codec) {
	c.uint(&m.Config)
	c.bool(&m.Split)
	c.bool(&m.Bare)
	c.bool(&m.Bulk)
	c.bool(&m.Batched)
	c.share(SharedBytes, func() { c.strings(&m.Keys) })
}

// An Op is what a Write does to each of its keys.
type Op uint8

// The kinds of Write.
const (
	Put Op = iota
	Append
	Delete
	Increment // by the decimal number that is the value
	Release   // nothing: its small deduplication record replaces a large one
	PutEach   // each key is another caller's Put, with its own request ID
)

// Write is Put, Append, Delete and MultiPut. Its reply is Results.
type Write struct {
	Config     uint64
	Split      bool
	RequestID  RequestID
	Op         Op
	Condition  *Condition // or nil
	WantOld    bool       // the result is to have the value that the key had
	Keys       []string
	Values     []string    // one for each key; empty strings in a Delete
	RequestIDs []RequestID // in a PutEach

	// These are for keys that expire, in nanoseconds. The leader adds its time, and
	// turns a Lifetime into a Deadline, before it logs the write.
	Lifetime, Deadline, Now uint64
	KeepsValue              bool // The Put changes only the deadline, of a key that exists.

	// Edit, unless it is empty, is the name and arguments of a command that takes the Put's place.
	Edit []string
}

func (m *Write) hasTags() bool {
	return m.Lifetime|m.Deadline|m.Now != 0 || m.KeepsValue || len(m.Edit) > 0
}

func (m *Write) taggedFields(t *tags) {
	t.uint(2, &m.Lifetime)
	t.uint(3, &m.Deadline)
	t.uint(4, &m.Now)
	t.bool(5, &m.KeepsValue)
	t.strings(6, &m.Edit)
}

func (m *Write) fields(c *codec) {
	c.uint(&m.Config)
	c.bool(&m.Split)
	m.RequestID.fields(c)
	enum(c, &m.Op, PutEach)
	optional(c, &m.Condition, (*Condition).fields)
	c.bool(&m.WantOld)
	c.strings(&m.Keys)
	c.share(SharedBytes, func() { c.strings(&m.Values) }) // Not the keys, which a deduplication record keeps.
	if m.Op == PutEach {
		list(c, &m.RequestIDs, (*RequestID).fields)
	}
}

// A Condition must hold for a write to be made.
type Condition struct {
	Exists, Absent   bool
	Match, NoneMatch []uint64 // tags
}

const (
	maxConditionTags = 1000
	maxEditBytes     = 1 << 20
)

func (m *Condition) fields(c *codec) {
	c.bool(&m.Exists)
	c.bool(&m.Absent)
	c.uints(&m.Match)
	c.uints(&m.NoneMatch)
}

// Holds reports whether a key in the given state meets m. The nil Condition always holds.
func (m *Condition) Holds(found bool, tag uint64) bool {
	switch {
	case m == nil:
		return true
	case !found:
		return !m.Exists && len(m.Match) == 0
	}
	matches := len(m.Match) == 0 || slices.Contains(m.Match, tag)
	return !m.Absent && matches && !slices.Contains(m.NoneMatch, tag)
}

// Check refuses a Read that is past a limit.
func (m *Read) Check() error { return checkBatch(m.Keys, nil) }

// Check refuses a Write that is past a limit.
func (m *Write) Check() error {
	if len(m.Keys) != len(m.Values) {
		return Refuse(Invalid, "there are %d keys and %d values; give one value for each key", len(m.Keys), len(m.Values))
	}
	if m.Op == PutEach && len(m.RequestIDs) != len(m.Keys) {
		return Refuse(Invalid, "there are %d keys and %d request IDs", len(m.Keys), len(m.RequestIDs))
	}
	putOrDelete := m.Op == Put || m.Op == PutEach || m.Op == Delete
	plain := putOrDelete && m.Condition == nil && !m.WantOld && len(m.Edit) == 0
	if !plain && len(m.Keys) != 1 {
		return Refuse(Invalid, "only a plain put or delete takes several keys")
	}
	if m.Condition != nil && len(m.Condition.Match)+len(m.Condition.NoneMatch) > maxConditionTags {
		return Refuse(Invalid, "the condition is over the limit of %d tags; list fewer", maxConditionTags)
	}
	editBytes := 0
	for _, word := range m.Edit {
		editBytes += len(word)
	}
	if editBytes > maxEditBytes {
		return Refuse(Invalid, "the command's options are over the limit of %d MiB; use several commands", maxEditBytes>>20)
	}
	return checkBatch(m.Keys, m.Values)
}

func checkBatch(keys, values []string) error {
	if len(keys) > common.MaxBatchKeys {
		return Refuse(Invalid, "%d keys are over the limit of %d for one call; send them in smaller batches", len(keys), common.MaxBatchKeys)
	}
	total := 0
	for _, key := range keys {
		if key == "" || len(key) > common.MaxKeyBytes {
			return Refuse(Invalid, "a key of %d bytes is outside the limit; use 1 to %d bytes", len(key), common.MaxKeyBytes)
		}
		total += len(key)
	}
	for i, value := range values {
		if len(value) > common.MaxValueBytes {
			return ValueTooLarge(keys[i])
		}
		total += len(value)
	}
	return CheckBatchBytes(total)
}

// CheckBatchBytes refuses keys and values that are too large together.
func CheckBatchBytes(total int) error {
	if total > common.MaxBatchBytes {
		return Refuse(Invalid, "the keys and values are over the limit of %d MiB for one call; use smaller batches", common.MaxBatchBytes>>20)
	}
	return nil
}

// BulkBytes is the size past which a request or a read's reply takes a second
// connection, so that small calls do not queue behind it.
const BulkBytes = 1 << 20

// CheckReply refuses a Read whose keys and values, of the given size, are too
// large for any reply or for this connection. Only the server can know that.
func (m *Read) CheckReply(size int) error {
	if size > BulkBytes && size <= common.MaxBatchBytes && !m.Bulk {
		return Refuse(UseBulkLane, "the reply is large; ask on a connection of its own")
	}
	return CheckBatchBytes(size)
}

// ValueTooLarge is the error for a write that would take key past the limit.
func ValueTooLarge(key string) error {
	return Refuse(Invalid, "the value of %.80q would be over the limit of %d MiB; split it across keys", key, common.MaxValueBytes>>20)
}

// An Obstacle is why a write left its key as it was.
type Obstacle uint8

// The obstacles.
const (
	NoObstacle Obstacle = iota
	TooLarge
	ConditionFailed
	NotInteger
	Overflow
)

// A Result is the answer for one key.
type Result struct {
	Found    bool // the key had a value, before any write
	Obstacle Obstacle
	Value    string // that value if it was wanted, or an Increment's sum
	Tag      uint64 // that value's
	Size     uint64 // in a bare Read, or after an Append
	Deadline uint64 // in a detailed Read; only Results encodes it
}

func (r *Result) fields(c *codec) {
	c.bool(&r.Found)
	enum(c, &r.Obstacle, Overflow)
	c.string(&r.Value)
	c.uint(&r.Tag)
	c.uint(&r.Size)
}

// A Replay says whether a write was answered from a deduplication record.
type Replay uint8

// The kinds of Replay.
const (
	FirstTime       Replay = iota
	OwnRecord              // this server had applied it
	InheritedRecord        // an earlier holder had
)

// Results has a Result for each key of the request, in order.
type Results struct {
	Results []Result
	Replay  Replay
}

func (m *Results) hasTags() bool {
	for i := range m.Results {
		if m.Results[i].Deadline != 0 {
			return true
		}
	}
	return false
}

func (m *Results) taggedFields(t *tags) {
	if t.reading || m.hasTags() {
		t.packed(2, len(m.Results), func(i int) *uint64 { return &m.Results[i].Deadline })
	}
}

func (m *Results) fields(c *codec) {
	c.share(keptBytes, func() { list(c, &m.Results, (*Result).fields) })
	enum(c, &m.Replay, InheritedRecord)
}
