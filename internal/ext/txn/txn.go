// Package txn is a server's side of transactions. The client's is in client/ext_attempt.go.
//
// A transaction locks its keys, and is decided by one record at its smallest key,
// its home. If one server holds every key, it is just one logged command. Otherwise:
//
//  1. Begin: the home makes a pending record, and locks the keys that are there.
//  2. Lock: the other keys are locked, also those that were only read.
//  3. The client checks that each key is still as it was read. If one is not, it runs
//     the transaction's function again, on the values under the locks.
//  4. Commit: the home stores the writes in the record. This is the instant of the
//     transaction, and the caller is answered.
//  5. Finish: each key is written and unlocked.
//  6. Forget: the record is deleted.
//
// The invariants:
//
//   - A transaction with no record can never commit. So anyone may abort a pending
//     one at any time, by deleting its record. Timers decide only when to do so.
//   - A lock is dropped unwritten only after its home has said that there is no record.
//   - A committed record stays until each of its writes has been made.
//   - Servers name each transaction and each lock, with a stamp that is never used
//     again. A late Begin or Lock gets a new stamp, and so cannot revive anything.
//
// Locks and records are rows, and every message is addressed to a key. So they move
// with their keys, and a move never waits for them.
package txn

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/ext/expiry"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
	"shardkv/net"
)

// Options configure Transactions.
type Options struct {
	Clock     *expiry.Clock
	Lifetimes *expiry.Lifetimes
	Cluster   Cluster // nil for a server that stands alone
	Network   net.Network
	Logger    *slog.Logger
}

// Transactions is the extension for one server.
type Transactions struct {
	Options
	host ext.Host

	// The state's lock guards these. The maps mirror the rows, served or not.
	stamps   uint64 // how many have been given out; part of the state
	locks    map[string]*lock
	records  map[protocol.RowID]*record
	absences absences

	queue queue
	peers atomic.Pointer[peers] // nil unless this member leads

	lastAge           atomic.Uint64
	conflicts, aborts atomic.Uint64 // in this process
}

type lock struct {
	protocol.Lock
	key   string // placed
	stamp uint64
	since time.Time
}

type record struct {
	stamp     uint64
	committed bool
	heardAt   atomic.Pointer[time.Time] // when it last changed, or its client last called
}

// New returns the extension for host.
func New(host ext.Host, options Options) *Transactions {
	t := &Transactions{Options: options, host: host}
	t.reset()
	return t
}

func (t *Transactions) reset() {
	t.locks, t.records = map[string]*lock{}, map[protocol.RowID]*record{}
	t.absences.reset()
}

// Extension returns the server's hooks.
func (t *Transactions) Extension() ext.Extension {
	return ext.Extension{
		Serve: t.serve, Read: t.read, Apply: t.apply, OnWrite: t.onWrite, Lead: t.lead,
		Save: func(saved *protocol.ServerState) { saved.Stamps = t.stamps },
		Restore: func(s ext.State, saved *protocol.ServerState) error {
			t.stamps = saved.Stamps
			t.reset()
			return store.ReportExtraRows(s.Store(), protocol.LockColumn, t.onWrite)
		},
	}
}

func (t *Transactions) onWrite(change store.Change) {
	row := change.Row
	isRecord := row.Column >= protocol.FirstRecordColumn && row.Column <= protocol.LastRecordColumn
	switch {
	case row.Column == protocol.ValueColumn && !change.Exists:
		t.absences.noteDeletion(row.Key)
	case row.Column == protocol.LockColumn && change.Exists:
		l := &lock{key: strings.Clone(row.Key), stamp: row.Tag, since: time.Now()}
		if stored, err := protocol.Expect[*protocol.Lock](protocol.Decode([]byte(row.Value))); err == nil {
			l.Lock = *stored
		}
		t.locks[l.key] = l
	case row.Column == protocol.LockColumn:
		delete(t.locks, row.Key)
		t.queue.wake(row.Key)
	case isRecord && change.Exists:
		r := &record{stamp: row.Tag, committed: row.Value != ""}
		r.heardAt.Store(new(time.Now()))
		t.records[protocol.RowID{Key: strings.Clone(row.Key), Column: row.Column}] = r
	case isRecord:
		delete(t.records, row.ID())
	}
}

func (t *Transactions) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch r := request.(type) {
		case *protocol.Read:
			return t.servePlain(ctx, r, r.Keys, next)
		case *protocol.Write:
			return t.servePlain(ctx, r, r.Keys, next)
		case *protocol.Scan, *protocol.Count:
			return t.serveSpans(ctx, request, next)
		case *protocol.LockKeys:
			return t.serveLock(ctx, r)
		case *protocol.CommitTxn:
			return t.serveCommit(ctx, r)
		case *protocol.FinishTxn:
			return t.finishHere(ctx, r)
		case *protocol.EndTxn:
			return t.endHere(ctx, r)
		case *protocol.QueryTxn:
			return t.serveQuery(ctx, r)
		}
		return next(ctx, request)
	}
}

func (t *Transactions) serveLock(ctx context.Context, r *protocol.LockKeys) (protocol.Message, error) {
	if err := checkKeys(r.Keys); err != nil {
		return nil, err
	}
	r.Age = cmp.Or(r.Age, t.newAge())
	w := &waiter{keys: protocol.KeysOf(r.Keys), age: r.Age, takesLocks: true}
	w.holder = func(s ext.State) uint64 { return t.resumed(s, r).Stamp }
	reply, err := t.whenUnlocked(ctx, w, func() (protocol.Message, error) {
		r.Now = t.Clock.Now()
		return t.host.ServeWrite(ctx, r.Config, r, likeWrite(r.Keys))
	})
	if locked, isReply := reply.(*protocol.Locked); isReply && showsConflict(r, locked) {
		t.conflicts.Add(1)
	}
	return reply, err
}

// showsConflict reports whether the reply will make the client run its function again.
// A client that wants the values has yet to use them, so a change is no conflict.
func showsConflict(r *protocol.LockKeys, locked *protocol.Locked) bool {
	for i, now := range locked.Keys {
		if !r.WantValues && !r.Keys[i].IsAsRead(now.Found, now.Tag) {
			return true
		}
	}
	return false
}

func (t *Transactions) serveCommit(ctx context.Context, r *protocol.CommitTxn) (reply protocol.Message, err error) {
	if err := checkKeys(r.Keys); err != nil {
		return nil, err
	}
	r.Age = cmp.Or(r.Age, t.newAge())
	like := likeWrite(r.Keys)
	commit := func() (protocol.Message, error) {
		r.Now = t.Clock.Now()
		return t.host.ServeWrite(ctx, r.Config, r, like)
	}
	if r.Txn.Stamp == 0 {
		reply, err = t.whenUnlocked(ctx, &waiter{keys: like.Keys, age: r.Age}, commit)
	} else {
		for i := range like.Keys {
			like.Keys[i] = r.Txn.Home // All the values go into the record.
		}
		reply, err = commit()
	}
	if outcome, decided := reply.(*protocol.TxnOutcome); decided && !outcome.Committed {
		t.conflicts.Add(1)
	}
	return reply, err
}

// finishHere has no limit on the keys together. A transaction also holds the locks
// of its earlier runs, and a refusal would leave them all locked for good.
func (t *Transactions) finishHere(ctx context.Context, r *protocol.FinishTxn) (protocol.Message, error) {
	for i := range r.Keys {
		if err := checkKeys(r.Keys[i : i+1]); err != nil {
			return nil, err
		}
	}
	return t.host.ServeWrite(ctx, r.Config, r, likeWrite(r.Keys))
}

func (t *Transactions) endHere(ctx context.Context, r *protocol.EndTxn) (protocol.Message, error) {
	return t.host.ServeWrite(ctx, r.Config, r, &protocol.Write{})
}

// serveQuery answers only as the home's confirmed leader. A deposed leader, or a
// server that the home has left, might lack a record that exists.
func (t *Transactions) serveQuery(ctx context.Context, r *protocol.QueryTxn) (protocol.Message, error) {
	return t.host.ServeView(ctx, r.Config, func(s ext.State) (protocol.Message, error) {
		if err := s.CheckServed(recordID(s, r.Txn).Key); err != nil {
			return nil, err
		}
		if found := t.recordOf(s, r.Txn); found != nil && r.KeepAlive {
			found.heardAt.Store(new(time.Now()))
		}
		return &protocol.TxnStatus{State: t.stateOf(s, r.Txn)}, nil
	})
}

func checkKeys(keys []protocol.TxnKey) error {
	if len(keys) == 0 {
		return protocol.Refuse(protocol.Invalid, "the transaction has no keys")
	}
	return protocol.CheckTxnKeys(keys)
}

// likeWrite returns a write that would cost a move as much.
func likeWrite(keys []protocol.TxnKey) *protocol.Write {
	w := &protocol.Write{Keys: protocol.KeysOf(keys), Values: make([]string, len(keys))}
	for i := range keys {
		w.Values[i] = keys[i].Value
	}
	return w
}

// newAge returns the time, and never the same twice. Ages decide only who waits
// for whom, so clocks that differ cost some fairness and no safety.
func (t *Transactions) newAge() uint64 {
	for now := t.Clock.Now(); ; {
		last := t.lastAge.Load()
		if age := max(now, last+1); t.lastAge.CompareAndSwap(last, age) {
			return age
		}
	}
}

// Figures returns how many keys are locked, and how often in this process a
// transaction has had to start again, or has been aborted by someone else.
func (t *Transactions) Figures() (locks, conflicts, aborts uint64) {
	t.host.View(func(ext.State) { locks = uint64(len(t.locks)) })
	return locks, t.conflicts.Load(), t.aborts.Load()
}
