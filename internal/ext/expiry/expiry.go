// Package expiry gives keys lifetimes.
//
// A key is gone only when a logged command has deleted it. If a read merely hid a
// key that is overdue, this could happen:
//
//  1. The leader's clock says that the key is overdue, so a Get finds nothing.
//  2. Another member becomes leader, or the key moves. That clock is a second behind.
//  3. The next Get finds the key again.
//
// So a read that meets an overdue key logs its deletion before it answers, and a
// write carries the leader's time into the log. Apply reads no clock.
//
// A deadline is absolute, and is a row beside its value. Moves and snapshots carry
// it like any row, so nothing renews it. A key that is staged, frozen or locked by a
// transaction does not expire until that is over.
package expiry

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
	"shardkv/internal/trigger"
)

// Lifetimes is the extension for one server.
type Lifetimes struct {
	host  ext.Host
	clock *Clock

	// No deadline is before this one, so that a sweep need not look until then. It is never
	// if there are none, and it changes only while the state is locked.
	earliest atomic.Uint64
	firstUse trigger.Signal

	sweeping chan struct{} // full during a sweep
}

const never = math.MaxUint64

// New returns the extension for host.
func New(host ext.Host, clock *Clock) *Lifetimes {
	l := &Lifetimes{host: host, clock: clock, sweeping: make(chan struct{}, 1)}
	l.earliest.Store(never)
	return l
}

// inUse reports whether some key may have a deadline. Members may differ in this, if
// none has. So Apply may use it only to save work.
func (l *Lifetimes) inUse() bool { return l.earliest.Load() != never }

// Extension returns the server's hooks.
func (l *Lifetimes) Extension() ext.Extension {
	return ext.Extension{Serve: l.serve, Read: l.read, Apply: l.apply, OnWrite: l.onWrite, Restore: l.restore, Lead: l.lead}
}

func (l *Lifetimes) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch r := request.(type) {
		case *protocol.Read:
			r.Detailed = rpc.CallerVersion(ctx) > protocol.Version1
			return l.serveRead(ctx, r, next)
		case *protocol.Write:
			if r.Lifetime != 0 {
				// A write that waits for a lock comes here again, and its lifetime must
				// begin only then. So the request keeps its lifetime, and a copy is logged.
				r = new(*r)
			}
			if err := l.addTime(r); err != nil {
				return nil, err
			}
			return next(ctx, r)
		case *protocol.Scan, *protocol.Count:
			if err := l.sweepBeforeScan(ctx); err != nil {
				return nil, err
			}
		}
		return next(ctx, request)
	}
}

// overdueError is how a read says that these placed keys must be deleted first.
type overdueError struct{ keys []string }

func (*overdueError) Error() string { return "some keys are overdue" }

func (l *Lifetimes) serveRead(ctx context.Context, r *protocol.Read, next rpc.Handler) (protocol.Message, error) {
	for {
		reply, err := next(ctx, r)
		overdue, isOverdue := errors.AsType[*overdueError](err)
		if !isOverdue {
			return reply, err
		}
		if _, err := l.host.Log().Propose(ctx, &protocol.ExpireKeys{Now: l.clock.Now(), Keys: overdue.keys}); err != nil {
			return nil, err
		}
	}
}

func (l *Lifetimes) read(next ext.Reader) ext.Reader {
	return func(s ext.State, r *protocol.Read) (protocol.Message, error) {
		reply, err := next(s, r)
		if err != nil || !l.inUse() {
			return reply, err
		}
		results, now := reply.(*protocol.Results).Results, l.clock.Now()
		var overdue []string
		for i, key := range s.Config().Placement.PlaceAll(r.Keys) {
			row, expires, err := s.Store().Get(deadlineOf(key))
			if err != nil {
				return nil, err
			}
			if expires && row.Tag <= now && mayExpire(s, key) {
				overdue = append(overdue, key)
			}
			if r.Detailed {
				results[i].Deadline = row.Tag
			}
		}
		if len(overdue) > 0 {
			return nil, &overdueError{overdue}
		}
		return reply, nil
	}
}

// addTime makes a write ready for the log. A write that has nothing to do with
// lifetimes stays as it is, which a cluster at version 1 needs.
func (l *Lifetimes) addTime(w *protocol.Write) error {
	setsDeadline := w.Lifetime != 0 || w.Deadline != 0 || w.KeepsValue
	w.Now = 0
	if !setsDeadline && len(w.Edit) == 0 && !l.inUse() {
		return nil
	}
	if setsDeadline && (w.Op != protocol.Put || len(w.Keys) != 1) {
		return protocol.Refuse(protocol.Invalid, "only a put of one key takes a lifetime")
	}
	w.Now = l.clock.Now()
	if w.Deadline > w.Now+uint64(common.MaxLifetime) {
		w.Lifetime = w.Deadline - w.Now
	}
	if err := protocol.CheckLifetime(w.Lifetime); err != nil {
		return err
	}
	if w.Lifetime != 0 {
		w.Deadline, w.Lifetime = w.Now+w.Lifetime, 0
	}
	return nil
}

func (l *Lifetimes) apply(next ext.Applier) ext.Applier {
	return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
		switch c := command.(type) {
		case *protocol.ExpireKeys:
			for _, key := range c.Keys {
				l.DeleteIfOverdue(tx, key, c.Now)
			}
			return &protocol.Done{}, nil
		case *protocol.Write:
			if c.Now != 0 || l.inUse() {
				return l.write(tx, c, next)
			}
		}
		return next(tx, command)
	}
}

// write applies w, and keeps its keys' deadlines in step with their values.
func (l *Lifetimes) write(tx ext.Tx, w *protocol.Write, next ext.Applier) (protocol.Message, error) {
	keys := tx.Config().Placement.PlaceAll(w.Keys)
	if err := tx.CheckServed(keys...); err != nil {
		return nil, err
	}
	var before []protocol.Row // the values that have a deadline, or are to get one
	for _, key := range keys {
		if w.Deadline != 0 || w.KeepsValue || l.Deadline(tx, key) != 0 {
			l.DeleteIfOverdue(tx, key, w.Now)
			row, _ := tx.Get(protocol.RowID{Key: key})
			row.Key = key
			before = append(before, row)
		}
	}
	if w.KeepsValue {
		// Writing the value again gives it a new tag, which a changed deadline needs.
		again := *w
		again.Values, again.Condition = []string{before[0].Value}, &protocol.Condition{Exists: true}
		w = &again
	}

	reply, err := next(tx, w)
	for _, old := range before {
		// A retry, or a write whose condition fails, leaves the tag as it was. So it
		// leaves the deadline too.
		row, found := tx.Get(old.ID())
		if !found {
			l.SetDeadline(tx, old.Key, 0)
		} else if row.Tag != old.Tag && (w.Op == protocol.Put || w.Op == protocol.PutEach) {
			l.SetDeadline(tx, old.Key, w.Deadline)
		}
	}
	return reply, err
}

func deadlineOf(key string) protocol.RowID {
	return protocol.RowID{Key: key, Column: protocol.DeadlineColumn}
}

// Deadline returns the deadline of a placed key, or 0 if it has none.
func (l *Lifetimes) Deadline(tx ext.Tx, key string) uint64 {
	if !l.inUse() {
		return 0
	}
	row, _ := tx.Get(deadlineOf(key))
	return row.Tag
}

// SetDeadline changes the deadline of a placed key. 0 removes it.
func (l *Lifetimes) SetDeadline(tx ext.Tx, key string, deadline uint64) {
	if deadline != 0 {
		tx.Put(protocol.Row{Key: key, Column: protocol.DeadlineColumn, Tag: deadline})
	} else if l.Deadline(tx, key) != 0 {
		tx.Delete(deadlineOf(key))
	}
}

// DeleteIfOverdue looks at the deadline that the key has now. It may have been
// given a later one since the leader picked it.
func (l *Lifetimes) DeleteIfOverdue(tx ext.Tx, key string, now uint64) {
	if deadline := l.Deadline(tx, key); deadline != 0 && deadline <= now && mayExpire(tx, key) {
		tx.Delete(protocol.RowID{Key: key})
		tx.Delete(deadlineOf(key))
	}
}

func mayExpire(s ext.State, key string) bool {
	_, locked, err := s.Store().Get(protocol.RowID{Key: key, Column: protocol.LockColumn})
	return !locked && err == nil && s.CheckServed(key) == nil
}

func (l *Lifetimes) onWrite(change store.Change) {
	row := change.Row
	if row.Column == protocol.DeadlineColumn && change.Exists && row.Tag < l.earliest.Load() && l.earliest.Swap(row.Tag) == never {
		l.firstUse.Notify()
	}
}

func (l *Lifetimes) restore(s ext.State, _ *protocol.ServerState) error {
	defer l.firstUse.Notify()
	l.earliest.Store(0)
	return l.findEarliest(s)
}

// findEarliest raises l.earliest to the first deadline that there is.
func (l *Lifetimes) findEarliest(s ext.State) error {
	first := uint64(never)
	for row, err := range s.Store().Extras(protocol.Row{Column: protocol.DeadlineColumn, Tag: l.earliest.Load()}) {
		if err != nil {
			return err
		}
		if row.Column == protocol.DeadlineColumn {
			first = row.Tag
		}
		break
	}
	l.earliest.Store(first)
	return nil
}
