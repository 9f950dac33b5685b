package txn

import (
	"errors"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
)

// This file is what each step of a transaction does to a server's state.

// errLocked refuses a call that must wait. The waiting is done outside Apply: see wait.go.
var errLocked = protocol.Refuse(protocol.Busy, protocol.KeyIsLocked)

func isLocked(err error) bool { return err != nil && errors.Is(err, errLocked) }

func (t *Transactions) apply(next ext.Applier) ext.Applier {
	return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
		switch c := command.(type) {
		case *protocol.Write:
			if len(t.locks) > 0 && c.Op != protocol.Release {
				if err := t.checkUnlocked(tx, tx.Config().Placement.PlaceAll(c.Keys), 0); err != nil {
					return nil, err
				}
			}
		case *protocol.LockKeys:
			return t.lock(tx, c)
		case *protocol.CommitTxn:
			return t.commit(tx, c)
		case *protocol.FinishTxn:
			return t.finish(tx, c)
		case *protocol.EndTxn:
			return t.end(tx, c)
		}
		return next(tx, command)
	}
}

// read makes a read wait for a lock that may write. That transaction may have
// committed already, and its caller may have been told so.
func (t *Transactions) read(next ext.Reader) ext.Reader {
	return func(s ext.State, r *protocol.Read) (protocol.Message, error) {
		reply, err := next(s, r)
		if err != nil || (len(t.locks) == 0 && !r.Detailed) {
			return reply, err
		}
		results := reply.(*protocol.Results).Results
		for i, key := range r.Keys {
			wantsVersion := r.Detailed && !results[i].Found
			if len(t.locks) == 0 && !wantsVersion {
				continue
			}
			key = s.Config().Placement.Place(key)
			if l := t.locks[key]; l != nil && l.MayWrite {
				return nil, errLocked
			}
			if wantsVersion {
				results[i].Tag = t.absences.versionOf(key, s.ChangedIn())
			}
		}
		return reply, nil
	}
}

// checkUnlocked refuses unless the keys are served here, and locked by nobody but
// the transaction with the given stamp.
func (t *Transactions) checkUnlocked(s ext.State, keys []string, holder uint64) error {
	if err := s.CheckServed(keys...); err != nil {
		return err
	}
	for _, key := range keys {
		if l := t.locks[key]; l != nil && l.Txn.Stamp != holder {
			return errLocked
		}
	}
	return nil
}

func (t *Transactions) newStamp(tx ext.Tx) uint64 {
	t.stamps++
	return protocol.RequestID{Caller: tx.ID(), Seq: t.stamps}.Tag()
}

func placed(s ext.State, keys []protocol.TxnKey) []string {
	return s.Config().Placement.PlaceAll(protocol.KeysOf(keys))
}

func recordID(s ext.State, txn protocol.Txn) protocol.RowID {
	return protocol.RowID{Key: s.Config().Placement.Place(txn.Home), Column: txn.Column}
}

func (t *Transactions) recordOf(s ext.State, txn protocol.Txn) *record {
	if r := t.records[recordID(s, txn)]; r != nil && r.stamp == txn.Stamp {
		return r
	}
	return nil
}

func (t *Transactions) stateOf(s ext.State, txn protocol.Txn) protocol.TxnState {
	switch r := t.recordOf(s, txn); {
	case r == nil:
		return protocol.NoRecord
	case r.committed:
		return protocol.Committed
	}
	return protocol.Pending
}

// resumed returns the transaction that c is for. A Begin has none yet, unless an
// earlier copy of it has arrived.
func (t *Transactions) resumed(s ext.State, c *protocol.LockKeys) protocol.Txn {
	if c.Txn.Stamp != 0 {
		return c.Txn
	}
	home := c.Keys[0].Key
	l := t.locks[s.Config().Placement.Place(home)]
	if l != nil && l.Request == c.RequestID.Tag() && l.Txn.Home == home && t.stateOf(s, l.Txn) == protocol.Pending {
		return l.Txn
	}
	return protocol.Txn{Home: home}
}

// lock is steps 1 and 2. It locks all of its keys or none.
func (t *Transactions) lock(tx ext.Tx, c *protocol.LockKeys) (protocol.Message, error) {
	keys := placed(tx, c.Keys)
	if err := tx.CheckServed(keys...); err != nil {
		return nil, err
	}
	if c.Txn.Stamp == 0 {
		// The request may have been sent as one command before, when one server held every key.
		outcome, err := recall(tx, c.RequestID, keys[0])
		if err != nil {
			return nil, err
		}
		if outcome != nil {
			return &protocol.Locked{Decided: outcome}, nil
		}
	}
	txn := t.resumed(tx, c)
	if err := t.checkUnlocked(tx, keys, txn.Stamp); err != nil {
		return nil, err
	}
	reply := &protocol.Locked{Age: c.Age, Keys: t.readForLock(tx, c, keys)}
	if txn.Stamp == 0 {
		var err error
		if txn, err = t.begin(tx, txn); err != nil {
			return nil, err
		}
	}

	newStamp := t.newStamp(tx)
	for i, key := range keys {
		next := protocol.Lock{Txn: txn, Age: c.Age, Request: c.RequestID.Tag(), MayWrite: c.Keys[i].Effect != protocol.NoEffect}
		stamp := newStamp
		if held := t.locks[key]; held != nil {
			// This is a retry, or the transaction now wants to write what it has read.
			stamp, next.Age, next.MayWrite = held.stamp, held.Age, next.MayWrite || held.MayWrite
		}
		tx.Put(protocol.Row{Key: key, Column: protocol.LockColumn, Tag: stamp, Value: string(protocol.Encode(&next))})
		reply.Keys[i].Stamp, reply.Age = stamp, next.Age
	}
	reply.Txn = txn
	return reply, nil
}

// readForLock returns the keys as they are just before they are locked. It leaves out
// the values that do not fit in one reply, and the client asks again if it needs them.
func (t *Transactions) readForLock(tx ext.Tx, c *protocol.LockKeys, keys []string) []protocol.LockedKey {
	states := make([]protocol.LockedKey, len(keys))
	room := common.MaxTransactionBytes // The first value always fits.
	for i, key := range keys {
		t.Lifetimes.DeleteIfOverdue(tx, key, c.Now)
		row, found := tx.Get(protocol.RowID{Key: key})
		states[i] = protocol.LockedKey{Found: found, Tag: row.Tag, Deadline: t.Lifetimes.Deadline(tx, key)}
		if !found {
			states[i].Tag = t.absences.versionOf(key, tx.ChangedIn())
		}
		isWanted := c.WantValues || !c.Keys[i].IsAsRead(found, row.Tag)
		if isWanted && len(row.Value) <= room {
			states[i].Value, states[i].HasValue = row.Value, true
			room -= len(row.Value)
		}
	}
	return states
}

// begin makes a pending record. The home may still have the records of earlier
// transactions that are being finished, so it has a range of columns for them.
func (t *Transactions) begin(tx ext.Tx, txn protocol.Txn) (protocol.Txn, error) {
	for txn.Column = protocol.FirstRecordColumn; txn.Column <= protocol.LastRecordColumn; txn.Column++ {
		if id := recordID(tx, txn); t.records[id] == nil {
			txn.Stamp = t.newStamp(tx)
			tx.Put(protocol.Row{Key: id.Key, Column: id.Column, Tag: txn.Stamp})
			return txn, nil
		}
	}
	return txn, protocol.Refuse(protocol.Busy, "too many transactions on %.80q wait for other servers", txn.Home)
}

// commit is step 4. Whichever way it goes, it leaves a deduplication record. A
// client that hears of a conflict tries again under a new request ID, so a late
// copy of this request must never commit.
func (t *Transactions) commit(tx ext.Tx, c *protocol.CommitTxn) (protocol.Message, error) {
	home := recordID(tx, c.Txn).Key
	if err := tx.CheckServed(home); err != nil {
		return nil, err
	}
	outcome, err := recall(tx, c.RequestID, home)
	if outcome == nil && err == nil {
		decide := t.commitLocked
		if c.Txn.Stamp == 0 {
			decide = t.commitAtOnce
		}
		if outcome, err = decide(tx, c); err == nil {
			tx.Remember(c.RequestID, home, protocol.Result{Found: outcome.Committed, Tag: outcome.Stamp, Size: outcome.At})
		}
	}
	if err != nil {
		return nil, err
	}
	outcome.Age = c.Age
	return outcome, nil
}

// recall returns the outcome that a request has had, or nil.
func recall(tx ext.Tx, id protocol.RequestID, home string) (*protocol.TxnOutcome, error) {
	result, found, err := tx.Recall(id, home)
	if !found {
		return nil, err
	}
	return &protocol.TxnOutcome{Committed: result.Found, Stamp: result.Tag, At: result.Size}, nil
}

// commitAtOnce is a whole transaction whose keys are all here.
func (t *Transactions) commitAtOnce(tx ext.Tx, c *protocol.CommitTxn) (*protocol.TxnOutcome, error) {
	keys := placed(tx, c.Keys)
	if err := t.checkUnlocked(tx, keys, 0); err != nil {
		return nil, err
	}
	for i, key := range keys {
		t.Lifetimes.DeleteIfOverdue(tx, key, c.Now)
		if row, found := tx.Get(protocol.RowID{Key: key}); !c.Keys[i].IsAsRead(found, row.Tag) {
			return &protocol.TxnOutcome{}, nil
		}
	}
	for i, key := range keys {
		t.write(tx, key, c.Keys[i], c.RequestID.Tag(), c.Now)
	}
	return &protocol.TxnOutcome{Committed: true, At: c.Now}, nil
}

// commitLocked decides a transaction that holds its locks, and finishes the keys that are here.
func (t *Transactions) commitLocked(tx ext.Tx, c *protocol.CommitTxn) (*protocol.TxnOutcome, error) {
	state := t.stateOf(tx, c.Txn)
	if state == protocol.Committed {
		return nil, protocol.Refuse(protocol.Uncertain, "the transaction committed so long ago that its answer is forgotten")
	}
	outcome := &protocol.TxnOutcome{Committed: state == protocol.Pending && !c.Abandon, Stamp: c.Txn.Stamp, At: c.Now}
	elsewhere := &protocol.FinishTxn{Tag: c.RequestID.Tag(), At: c.Now}
	for i, key := range placed(tx, c.Keys) {
		k := c.Keys[i]
		if !outcome.Committed {
			k.Effect = protocol.NoEffect
		}
		if tx.CheckServed(key) == nil {
			t.finishKey(tx, key, k, elsewhere)
			outcome.Finished = append(outcome.Finished, uint64(i))
		} else if k.Effect != protocol.NoEffect {
			elsewhere.Keys = append(elsewhere.Keys, k)
		}
	}

	// A lock with no write to wait for is simply dropped when it finds no record.
	id := recordID(tx, c.Txn)
	outcome.Forgotten = len(elsewhere.Keys) == 0
	if !outcome.Forgotten {
		tx.Put(protocol.Row{Key: id.Key, Column: id.Column, Tag: c.Txn.Stamp, Value: string(protocol.Encode(elsewhere))})
	} else if state == protocol.Pending {
		tx.Delete(id)
	}
	return outcome, nil
}

// finish is step 5.
func (t *Transactions) finish(tx ext.Tx, c *protocol.FinishTxn) (protocol.Message, error) {
	keys := placed(tx, c.Keys)
	if err := tx.CheckServed(keys...); err != nil {
		return nil, err
	}
	for i, key := range keys {
		t.finishKey(tx, key, c.Keys[i], c)
	}
	return &protocol.Done{}, nil
}

// finishKey does nothing unless the key still has the very lock that was
// committed with. That is what makes a write count once:
//
//  1. A transaction finishes its key, and a plain Put follows.
//  2. A late copy of the transaction's Lock locks the key again, with a new stamp.
//  3. A late copy of its Finish arrives, and must not undo the Put.
func (t *Transactions) finishKey(tx ext.Tx, key string, k protocol.TxnKey, c *protocol.FinishTxn) {
	if l := t.locks[key]; l != nil && l.stamp == k.Stamp {
		t.write(tx, key, k, c.Tag, c.At)
		tx.Delete(protocol.RowID{Key: key, Column: protocol.LockColumn})
	}
}

func (t *Transactions) write(tx ext.Tx, key string, k protocol.TxnKey, tag, now uint64) {
	deadline := uint64(0)
	switch k.Effect {
	case protocol.NoEffect:
		return
	case protocol.PutsKeepTime:
		tx.Put(protocol.Row{Key: key, Value: k.Value, Tag: tag})
		return
	case protocol.Puts:
		tx.Put(protocol.Row{Key: key, Value: k.Value, Tag: tag})
		if k.Lifetime != 0 {
			deadline = now + k.Lifetime
		}
	case protocol.PutsUntil:
		tx.Put(protocol.Row{Key: key, Value: k.Value, Tag: tag})
		deadline = k.Lifetime
	case protocol.Deletes:
		tx.Delete(protocol.RowID{Key: key})
		// The transaction may have made the key itself. The store has then seen no
		// change, but a WATCH must.
		t.absences.noteDeletion(key)
	}
	t.Lifetimes.SetDeadline(tx, key, deadline)
}

// end aborts a pending transaction, or is step 6.
func (t *Transactions) end(tx ext.Tx, c *protocol.EndTxn) (protocol.Message, error) {
	id := recordID(tx, c.Txn)
	if err := tx.CheckServed(id.Key); err != nil {
		return nil, err
	}
	switch state := t.stateOf(tx, c.Txn); {
	case state == protocol.Pending && !c.Forget:
		t.aborts.Add(1)
		tx.Delete(id)
	case state == protocol.Committed && c.Forget:
		tx.Delete(id)
	}
	return &protocol.TxnStatus{State: t.stateOf(tx, c.Txn)}, nil
}
