package protocol

import "shardkv/common"

// These are the messages and the rows of transactions. Package txn says how they
// fit together. Keys in them are not placed, and times are in nanoseconds.

func init() {
	register[LockKeys](110, addedInVersion2, answeredAtOnce)
	register[Locked](111, addedInVersion2)
	register[CommitTxn](112, addedInVersion2, answeredAtOnce)
	register[TxnOutcome](113, addedInVersion2)
	register[FinishTxn](114, addedInVersion2, answeredAtOnce)
	register[QueryTxn](115, addedInVersion2, answeredAtOnce)
	register[EndTxn](116, addedInVersion2, answeredAtOnce)
	register[TxnStatus](117, addedInVersion2)
	register[Lock](118, addedInVersion2)
}

const (
	// LockColumn has a row for each locked key. The row's tag is the lock's stamp,
	// and its value is an encoded Lock.
	LockColumn Column = 2
	// The columns from FirstRecordColumn to LastRecordColumn have the records of the
	// transactions whose home is that key. The row's tag is the transaction's stamp. Its value
	// is empty while the transaction is pending, and an encoded FinishTxn once it has committed.
	FirstRecordColumn Column = 64
	LastRecordColumn  Column = 127
)

// A TxnRequest is a request of a transaction.
type TxnRequest interface {
	Message
	CallerConfig() uint64
}

// CallerConfig returns the number of the config by which the request was routed.
func (m *LockKeys) CallerConfig() uint64  { return m.Config }
func (m *CommitTxn) CallerConfig() uint64 { return m.Config }
func (m *FinishTxn) CallerConfig() uint64 { return m.Config }
func (m *QueryTxn) CallerConfig() uint64  { return m.Config }
func (m *EndTxn) CallerConfig() uint64    { return m.Config }

// A Txn names a transaction, and says where its record is.
type Txn struct {
	Home   string
	Column Column
	Stamp  uint64 // 0 until the home has made a record
}

func (t *Txn) fields(c *codec) {
	c.string(&t.Home)
	enum(c, &t.Column, LastRecordColumn)
	c.uint(&t.Stamp)
}

// A Lock is what a locked key knows of its transaction.
type Lock struct {
	Txn      Txn
	Age      uint64 // when the transaction was first tried; the lower wins a conflict
	Request  uint64 // the tag of its request ID
	MayWrite bool
}

func (m *Lock) fields(c *codec) {
	m.Txn.fields(c)
	c.uint(&m.Age)
	c.uint(&m.Request)
	c.bool(&m.MayWrite)
}

// An Effect is what a transaction does to one key.
type Effect uint8

// The effects of a transaction.
const (
	NoEffect     Effect = iota
	Puts                // and replaces the key's lifetime
	PutsKeepTime        // and keeps the key's lifetime
	Deletes
	PutsUntil // TxnKey.Lifetime is a deadline.
)

// A TxnKey is one key of a transaction. Each message uses only some of the fields.
type TxnKey struct {
	Key string

	WasRead, Found bool // If it was read, it must still be absent, or have this tag.
	Tag            uint64

	Effect   Effect
	Value    string
	Lifetime uint64

	Stamp uint64 // of its lock
}

func (k *TxnKey) fields(c *codec) {
	c.string(&k.Key)
	c.bool(&k.WasRead)
	c.bool(&k.Found)
	c.uint(&k.Tag)
	enum(c, &k.Effect, PutsUntil)
	c.string(&k.Value)
	c.uint(&k.Lifetime)
	c.uint(&k.Stamp)
}

// IsAsRead reports whether a key in the given state is as the transaction read it.
func (k *TxnKey) IsAsRead(found bool, tag uint64) bool {
	return !k.WasRead || (k.Found == found && (!found || k.Tag == tag))
}

// IsUnchanged is IsAsRead that also requires an absent key to have stayed absent. Had it
// come and gone, both halves of its tag would differ. A server of an older release gives
// an absent key the tag 0, which proves nothing.
func (k *TxnKey) IsUnchanged(found bool, tag uint64) bool {
	hasStayedAbsent := tag != 0 && (k.Tag>>32 == tag>>32 || uint32(k.Tag) == uint32(tag))
	return k.IsAsRead(found, tag) && (found || hasStayedAbsent)
}

// KeysOf returns just the keys.
func KeysOf(keys []TxnKey) []string {
	names := make([]string, len(keys))
	for i := range keys {
		names[i] = keys[i].Key
	}
	return names
}

// CheckTxnKeys refuses a transaction that is past a limit.
func CheckTxnKeys(keys []TxnKey) error {
	if len(keys) > common.MaxTransactionKeys {
		return Refuse(Invalid, "%d keys are over the limit of %d for one transaction; use several", len(keys), common.MaxTransactionKeys)
	}
	total := 0
	for i := range keys {
		k := &keys[i]
		if err := checkBatch([]string{k.Key}, []string{k.Value}); err != nil {
			return err
		}
		if err := CheckLifetime(k.Lifetime); err != nil && k.Effect != PutsUntil {
			return err
		}
		total += len(k.Key) + len(k.Value)
	}
	if total > common.MaxTransactionBytes {
		return Refuse(Invalid, "the keys and values are over the limit of %d MiB for one transaction; use several", common.MaxTransactionBytes>>20)
	}
	return nil
}

func valueBytes(keys []TxnKey) (total int) {
	for i := range keys {
		total += len(keys[i].Value)
	}
	return total
}

// ValueBytes tells package rpc which connection to use.
func (m *CommitTxn) ValueBytes() int { return valueBytes(m.Keys) }
func (m *FinishTxn) ValueBytes() int { return valueBytes(m.Keys) }

// LockKeys locks keys for a transaction. If Txn has no stamp, it also begins the
// transaction, whose home is the first key. Its reply is Locked.
type LockKeys struct {
	Config     uint64
	RequestID  RequestID
	Txn        Txn
	Age, Now   uint64   // The leader sets Now, and Age too if it is 0.
	WantValues bool     // Otherwise only a key that is not as it was read is sent with its value.
	Keys       []TxnKey // A key with an Effect gets a lock that may write.
	Bytes      uint64   // of the new values, which are not sent. A server that lacks the room refuses.
}

func (m *LockKeys) taggedFields(t *tags) { t.uint(2, &m.Bytes) }

func (m *LockKeys) fields(c *codec) {
	c.uint(&m.Config)
	m.RequestID.fields(c)
	m.Txn.fields(c)
	c.uint(&m.Age)
	c.uint(&m.Now)
	c.bool(&m.WantValues)
	list(c, &m.Keys, (*TxnKey).fields)
}

// Locked is the keys as they are under their locks.
type Locked struct {
	Decided *TxnOutcome // If this is set, the request has had its answer, and nothing was locked.
	Txn     Txn
	Age     uint64
	Keys    []LockedKey
}

func (m *Locked) fields(c *codec) {
	optional(c, &m.Decided, (*TxnOutcome).fields)
	m.Txn.fields(c)
	c.uint(&m.Age)
	list(c, &m.Keys, (*LockedKey).fields)
}

// A LockedKey is a key's state, and the stamp of its lock.
type LockedKey struct {
	Stamp         uint64
	Found         bool
	HasValue      bool // It is false if the value was not asked for, or did not fit in the reply.
	Value         string
	Tag, Deadline uint64
}

func (k *LockedKey) fields(c *codec) {
	c.uint(&k.Stamp)
	c.bool(&k.Found)
	c.bool(&k.HasValue)
	c.string(&k.Value)
	c.uint(&k.Tag)
	c.uint(&k.Deadline)
}

// CommitTxn decides a request, once and for all, at its home. If Txn has no
// stamp, one server holds every key, and this is the whole transaction. Its reply is TxnOutcome.
type CommitTxn struct {
	Config    uint64
	RequestID RequestID
	Txn       Txn
	Age, Now  uint64 // as in LockKeys
	Abandon   bool   // A key is not as it was read.
	Keys      []TxnKey
}

func (m *CommitTxn) fields(c *codec) {
	c.uint(&m.Config)
	m.RequestID.fields(c)
	m.Txn.fields(c)
	c.uint(&m.Age)
	c.uint(&m.Now)
	c.bool(&m.Abandon)
	list(c, &m.Keys, (*TxnKey).fields)
}

// TxnOutcome says how a request ended.
type TxnOutcome struct {
	Committed bool
	Stamp     uint64 // of the transaction that decided it, or 0 if that took no locks
	At        uint64 // when that was; lifetimes begin then
	Age       uint64

	// These two save work, and are left out of the answer to a retry.
	Finished  []uint64 // the indexes of the keys that the home has finished
	Forgotten bool     // The home keeps no record.
}

func (m *TxnOutcome) fields(c *codec) {
	c.bool(&m.Committed)
	c.uint(&m.Stamp)
	c.uint(&m.At)
	c.uint(&m.Age)
	c.uints(&m.Finished)
	c.bool(&m.Forgotten)
}

// FinishTxn gives each key its effect and unlocks it, if its lock has that stamp. Its reply is Done.
type FinishTxn struct {
	Config  uint64
	Tag, At uint64 // of the writes
	Keys    []TxnKey
}

func (m *FinishTxn) fields(c *codec) {
	c.uint(&m.Config)
	c.uint(&m.Tag)
	c.uint(&m.At)
	list(c, &m.Keys, (*TxnKey).fields)
}

// QueryTxn asks a transaction's home for its TxnStatus.
type QueryTxn struct {
	Config    uint64
	Txn       Txn
	KeepAlive bool // It comes from the transaction's client, which is still at work.
}

func (m *QueryTxn) fields(c *codec) {
	c.uint(&m.Config)
	m.Txn.fields(c)
	c.bool(&m.KeepAlive)
}

// EndTxn deletes a transaction's record if that is pending, which aborts it.
// With Forget, it deletes a committed one instead. Its reply is the TxnStatus afterwards.
type EndTxn struct {
	Config uint64
	Txn    Txn
	Forget bool
}

func (m *EndTxn) fields(c *codec) {
	c.uint(&m.Config)
	m.Txn.fields(c)
	c.bool(&m.Forget)
}

// A TxnState is what a transaction's record says.
type TxnState uint8

// The states of a transaction.
const (
	NoRecord TxnState = iota // It can never commit, or all its writes have been made.
	Pending
	Committed
)

// TxnStatus is a TxnState as a message.
type TxnStatus struct{ State TxnState }

func (m *TxnStatus) fields(c *codec) { enum(c, &m.State, Committed) }
