package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file is a client's side of two-phase commit. Package internal/ext/txn has
// the steps, and the reasons for them.

// A home aborts a transaction whose client is silent for two seconds.
const keepAliveInterval = 500 * time.Millisecond

// An attempt is one try at committing, under one request ID and with one home.
type attempt struct {
	client *ShardKvClient
	id     protocol.RequestID // zero until the first message
	age    uint64             // 0 until a server has given one
	txn    protocol.Txn

	outcome      *protocol.TxnOutcome
	sentWhole    bool // It has been sent as one command, of which a copy may yet arrive.
	mayCommit    bool // A Commit has gone unanswered.
	keepAlive    *time.Timer
	keysInCommit []protocol.TxnKey // as they were sent in the Commit

	mu    sync.Mutex
	locks map[string]heldLock
}

type heldLock struct {
	protocol.LockedKey
	mayWrite bool
	room     int // The key's server has room for a new value of this length.
}

func (a *attempt) hasBegun() bool { return a.txn.Stamp != 0 }

// lockFirst begins by locking the keys, with their values.
func (a *attempt) lockFirst(ctx context.Context, keys []protocol.TxnKey) error {
	// The last attempt may have failed on a key that is not even valid.
	keys = slices.DeleteFunc(keys, func(k protocol.TxnKey) bool { return !k.WasRead && k.Effect == protocol.NoEffect })
	keys = slices.DeleteFunc(locksFor(keys), func(k protocol.TxnKey) bool { return protocol.CheckTxnKeys([]protocol.TxnKey{k}) != nil })
	if len(keys) == 0 {
		return nil
	}
	if err := a.begin(ctx, keys, true); err != nil {
		return err
	}
	return a.lock(ctx, keys, true)
}

// read locks keys, and returns them as they are under the locks.
func (a *attempt) read(ctx context.Context, keys []string) ([]protocol.Result, error) {
	wanted := convert(keys, func(key string) protocol.TxnKey { return protocol.TxnKey{Key: key} })
	if err := protocol.CheckTxnKeys(wanted); err != nil {
		return nil, err
	}
	// One reply may not have room for all the values.
	for slices.ContainsFunc(keys, func(key string) bool { return !a.locks[key].HasValue }) {
		if err := a.lock(ctx, wanted, true); err != nil {
			return nil, err
		}
	}
	return convert(keys, func(key string) protocol.Result {
		held := a.locks[key]
		return protocol.Result{Found: held.Found, Value: held.Value, Tag: held.Tag, Deadline: held.Deadline}
	}), nil
}

// keepValues saves asking for the values that were read, and have turned out to be current.
func (a *attempt) keepValues(read map[string]*txKey) {
	for key, held := range a.locks {
		if k := read[key]; k != nil && k.WasRead && k.IsAsRead(held.Found, held.Tag) {
			held.Value, held.HasValue = k.read.Value, true
			a.locks[key] = held
		}
	}
}

// commit returns nil if the transaction has committed, and errConflict if these writes never will.
func (a *attempt) commit(ctx context.Context, keys []protocol.TxnKey, writes bool) error {
	err := a.decide(ctx, keys)
	switch {
	case a.outcome == nil:
		return explain(err, a.mayCommit && writes)
	case !a.outcome.Committed:
		return errConflict
	}
	return nil
}

func (a *attempt) decide(ctx context.Context, keys []protocol.TxnKey) error {
	if !a.hasBegun() {
		if err := a.begin(ctx, keys, false); err != nil || a.outcome != nil {
			return err
		}
	}
	if err := a.lock(ctx, keys, false); err != nil {
		return err
	}

	request := protocol.CommitTxn{RequestID: a.id, Txn: a.txn, Age: a.age}
	for _, k := range keys {
		held := a.locks[k.Key]
		request.Abandon = request.Abandon || !k.IsAsRead(held.Found, held.Tag)
		k.Stamp = held.Stamp
		request.Keys = append(request.Keys, k)
	}
	if request.Abandon && !a.sentWhole {
		return errConflict // Nothing has been asked under this request ID, so it is still good for other writes.
	}
	if request.Abandon || len(keys) == 0 {
		// With the last attempt's keys, there may be more locks than one message takes.
		request.Keys = a.unlocks()[:min(len(a.locks), common.MaxTransactionKeys)]
	}
	a.keysInCommit = request.Keys
	return a.client.sendToHolder(ctx, []string{a.txn.Home}, func(to destination, _ []int) error { return a.sendCommit(ctx, to, request) })
}

func (a *attempt) sendCommit(ctx context.Context, to destination, request protocol.CommitTxn) error {
	request.Config = to.config
	outcome, err := protocol.Expect[*protocol.TxnOutcome](a.client.pool.Call(ctx, to.server, &request))
	if err != nil {
		a.mayCommit = a.mayCommit || (rpc.MayHaveApplied(err) && !request.Abandon)
		return err
	}
	a.outcome, a.age = outcome, outcome.Age
	return nil
}

// begin makes the first key the home. If one server holds every key, and none has
// to be read first, it sends the whole transaction instead.
func (a *attempt) begin(ctx context.Context, keys []protocol.TxnKey, wantValues bool) error {
	a.id, a.txn.Home, a.locks = a.client.requestIDs.take(), keys[0].Key, map[string]heldLock{}
	return a.client.sendToHolder(ctx, protocol.KeysOf(keys), func(to destination, indexes []int) error {
		if len(indexes) == len(keys) && !wantValues {
			a.sentWhole = true
			return a.sendCommit(ctx, to, protocol.CommitTxn{RequestID: a.id, Txn: a.txn, Age: a.age, Keys: keys})
		}
		locked, err := a.sendLock(ctx, to, pickKeys(keys, indexes), wantValues)
		if err != nil {
			return err
		}
		if a.outcome = locked.Decided; a.outcome == nil {
			a.txn, a.age = locked.Txn, locked.Age
			a.startKeepAlive(ctx)
		}
		return nil
	})
}

// lock takes the locks that the attempt still lacks, at all their servers at once.
func (a *attempt) lock(ctx context.Context, keys []protocol.TxnKey, wantValues bool) error {
	var lacking []protocol.TxnKey
	for _, k := range keys {
		held, isHeld := a.locks[k.Key]
		lacksWrite := k.Effect != protocol.NoEffect && !held.mayWrite
		lacksValue := wantValues && !held.HasValue
		lacksRoom := len(k.Value) > max(held.room, len(held.Value))
		if !isHeld || lacksWrite || lacksValue || lacksRoom {
			lacking = append(lacking, k)
		}
	}
	return a.client.sendToHolders(ctx, protocol.KeysOf(lacking), func(to destination, indexes []int) error {
		_, err := a.sendLock(ctx, to, pickKeys(lacking, indexes), wantValues)
		return err
	})
}

func (a *attempt) sendLock(ctx context.Context, to destination, keys []protocol.TxnKey, wantValues bool) (*protocol.Locked, error) {
	request := &protocol.LockKeys{Config: to.config, RequestID: a.id, Txn: a.txn, Age: a.age, WantValues: wantValues, Keys: locksFor(keys)}
	for _, k := range keys {
		request.Bytes += uint64(len(k.Value))
	}
	locked, err := protocol.Expect[*protocol.Locked](a.client.pool.Call(ctx, to.server, request))
	if err != nil || locked.Decided != nil {
		return locked, err
	}
	if len(locked.Keys) != len(keys) {
		return nil, fmt.Errorf("it gave %d answers for %d keys", len(locked.Keys), len(keys))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, k := range keys {
		held := a.locks[k.Key]
		a.locks[k.Key] = heldLock{LockedKey: locked.Keys[i], mayWrite: held.mayWrite || k.Effect != protocol.NoEffect, room: max(held.room, len(k.Value))}
	}
	return locked, nil
}

// locksFor leaves out the new values, which a lock does not need.
func locksFor(keys []protocol.TxnKey) []protocol.TxnKey {
	return convert(keys, func(k protocol.TxnKey) protocol.TxnKey {
		k.Value, k.Lifetime = "", 0
		return k
	})
}

func pickKeys(keys []protocol.TxnKey, indexes []int) []protocol.TxnKey {
	return convert(indexes, func(i int) protocol.TxnKey { return keys[i] })
}

// unlocks returns every lock that is held, with no write.
func (a *attempt) unlocks() []protocol.TxnKey {
	return convert(slices.Sorted(maps.Keys(a.locks)), func(key string) protocol.TxnKey { return protocol.TxnKey{Key: key, Stamp: a.locks[key].Stamp} })
}

// startKeepAlive tells the home now and then that the transaction is still wanted.
func (a *attempt) startKeepAlive(ctx context.Context) {
	txn := a.txn
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keepAlive = time.AfterFunc(keepAliveInterval, func() {
		asking, cancel := context.WithTimeout(ctx, keepAliveInterval)
		defer cancel()
		_, _ = a.client.askHome(asking, txn, func(config uint64) protocol.Message {
			return &protocol.QueryTxn{Config: config, Txn: txn, KeepAlive: true}
		})
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.keepAlive != nil && ctx.Err() == nil {
			a.keepAlive.Reset(keepAliveInterval / 2)
		}
	})
}

func (c *ShardKvClient) askHome(ctx context.Context, txn protocol.Txn, request func(config uint64) protocol.Message) (status *protocol.TxnStatus, err error) {
	err = c.sendToHolder(ctx, []string{txn.Home}, func(to destination, _ []int) (err error) {
		status, err = protocol.Expect[*protocol.TxnStatus](c.pool.Call(ctx, to.server, request(to.config)))
		return err
	})
	return status, err
}

// end does the rest in the background, since the caller's answer no longer depends on it.
func (a *attempt) end() {
	if a.id != (protocol.RequestID{}) {
		a.client.requestIDs.giveBack(a.id)
	}
	if !a.hasBegun() {
		return
	}
	a.mu.Lock()
	a.keepAlive.Stop()
	a.keepAlive = nil
	a.mu.Unlock()
	a.client.extras.background.start(a.finish)
}

// finish is steps 5 and 6. If it fails, the servers take over.
func (a *attempt) finish(ctx context.Context) {
	end := func(forget bool) (*protocol.TxnStatus, error) {
		return a.client.askHome(ctx, a.txn, func(config uint64) protocol.Message {
			return &protocol.EndTxn{Config: config, Txn: a.txn, Forget: forget}
		})
	}
	left := map[string]protocol.TxnKey{}
	for _, k := range a.unlocks() {
		left[k.Key] = k
	}
	outcome := a.outcome
	// If the request was decided as one command, or by another Begin, these locks had no part in it.
	if outcome == nil || outcome.Stamp != a.txn.Stamp {
		if status, err := end(false); err != nil || status.State != protocol.NoRecord {
			return
		}
		outcome = &protocol.TxnOutcome{}
	}
	if outcome.Committed {
		for _, k := range a.keysInCommit {
			left[k.Key] = k
		}
	}
	for _, i := range outcome.Finished {
		delete(left, a.keysInCommit[min(int(i), len(a.keysInCommit)-1)].Key)
	}

	keys := slices.Collect(maps.Values(left))
	err := a.client.sendToHolders(ctx, protocol.KeysOf(keys), func(to destination, indexes []int) error {
		request := &protocol.FinishTxn{Config: to.config, Tag: a.id.Tag(), At: outcome.At, Keys: pickKeys(keys, indexes)}
		_, err := a.client.pool.Call(ctx, to.server, request)
		return err
	})
	if err == nil && outcome.Committed && !outcome.Forgotten {
		_, _ = end(true)
	}
}
