package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"shardkv/common"
	"shardkv/internal/protocol"
)

// After this many conflicts, a transaction locks its keys before it reads them.
const optimisticAttempts = 2

// Transact runs f as one transaction, over keys on any servers. Its reads and
// writes take effect at one instant during the call, or not at all.
//
// The writes are held back until f returns nil. If another caller has meanwhile
// changed a key that f read, Transact runs f again. So f should do nothing but
// use its Tx. On a run that will be repeated, f may see values that were never
// there together. An error or a panic of f is passed on only if they were.
//
// The context covers all the runs, and without a deadline they get 10 s. With any
// error but ErrUnknownOutcome, nothing was written.
func (c *ShardKvClient) Transact(ctx context.Context, f func(*Tx) error) error {
	return c.transact(ctx, nil, f)
}

// transact locks the keys alwaysLocked before each attempt runs f.
func (c *ShardKvClient) transact(ctx context.Context, alwaysLocked []protocol.TxnKey, f func(*Tx) error) error {
	ctx, cancel := c.withRetryLimit(ctx)
	defer cancel()
	a := &attempt{client: c}
	defer func() { a.end() }()
	lockFirst := slices.Clone(alwaysLocked)
	for conflicts := 1; ; conflicts++ {
		tx := &Tx{client: c, ctx: ctx, attempt: a, keys: map[string]*txKey{}}
		if err := tx.run(f, lockFirst); !errors.Is(err, errConflict) {
			return err
		}
		if ctx.Err() != nil {
			return &failure{ErrUnavailable, "other callers kept changing the transaction's keys, and time ran out", ctx.Err()}
		}
		lockFirst = nil
		if a.hasBegun() && a.outcome == nil {
			a.keepValues(tx.keys) // It still has its locks, so nobody can get in its way again.
			continue
		}
		a.end()
		a = &attempt{client: c, age: a.age}
		if conflicts >= optimisticAttempts || len(alwaysLocked) > 0 {
			lockFirst = tx.sortedKeys()
		}
	}
}

var errConflict = errors.New("a key of the transaction has changed")

// A Tx is one run of a transaction. It sees its own writes. It is for one goroutine,
// and must not be used after the run.
type Tx struct {
	client  *ShardKvClient
	ctx     context.Context
	attempt *attempt
	keys    map[string]*txKey
	// failure is the first error of a read or a write. The transaction cannot commit after it.
	failure error
}

// A txKey is what a Tx has read at a key, and what it will write.
type txKey struct {
	protocol.TxnKey
	read Item
}

// Get returns the value of key, or ErrNotFound.
func (t *Tx) Get(key string) (string, error) {
	items, err := t.GetItems([]string{key})
	if err != nil {
		return "", err
	}
	if !items[0].Found {
		return "", notFound(key)
	}
	return items[0].Value, nil
}

// GetItems reads several keys in one round trip. A missing key is no error. A key
// that the transaction has written has no Tag yet.
func (t *Tx) GetItems(keys []string) ([]Item, error) {
	var unread []string
	for _, key := range keys {
		if k := t.key(key); k != nil && !k.WasRead && (k.Effect == protocol.NoEffect || k.Effect == protocol.PutsKeepTime) {
			unread = append(unread, key)
		}
	}
	if t.failure == nil && len(unread) > 0 {
		t.failure = t.fetch(slices.Compact(slices.Sorted(slices.Values(unread))))
	}
	if t.failure != nil {
		return nil, t.failure
	}
	return convert(keys, func(key string) Item { return t.keys[key].item() }), nil
}

// Put sets the value of key, and removes any lifetime.
func (t *Tx) Put(key, value string) { t.write(key, protocol.Puts, value, 0) }

// PutFor is Put with a lifetime, which begins when the transaction commits.
func (t *Tx) PutFor(key, value string, lifetime time.Duration) {
	if t.failure == nil {
		t.failure = checkLifetime(lifetime)
	}
	t.write(key, protocol.Puts, value, lifetime)
}

// PutUntil is PutFor with a deadline, as in Item.Expires. With the zero Time it is Put.
func (t *Tx) PutUntil(key, value string, deadline time.Time) {
	if deadline.IsZero() {
		t.Put(key, value)
		return
	}
	if t.failure == nil {
		t.failure = protocol.CheckLifetime(uint64(max(0, time.Until(deadline))))
	}
	t.write(key, protocol.PutsUntil, value, max(1, deadline.Sub(time.Unix(0, 0))))
}

// PutKeepingLifetime is Put that leaves the key's deadline as it is.
func (t *Tx) PutKeepingLifetime(key, value string) {
	switch k := t.key(key); {
	case k == nil:
	case k.Effect == protocol.NoEffect:
		t.write(key, protocol.PutsKeepTime, value, 0)
	case k.Effect == protocol.Deletes:
		t.Put(key, value)
	default:
		k.Value = value
	}
}

// Delete removes key, if it exists.
func (t *Tx) Delete(key string) { t.write(key, protocol.Deletes, "", 0) }

func (t *Tx) write(key string, effect protocol.Effect, value string, lifetime time.Duration) {
	if k := t.key(key); k != nil {
		k.Effect, k.Value, k.Lifetime = effect, value, uint64(lifetime)
	}
}

// key returns the entry of a key, or nil if the transaction has failed.
func (t *Tx) key(key string) *txKey {
	if t.failure == nil && t.keys[key] == nil {
		t.keys[key] = &txKey{TxnKey: protocol.TxnKey{Key: key}}
		if len(t.keys) > common.MaxTransactionKeys {
			t.failure = protocol.CheckTxnKeys(t.sortedKeys())
		}
	}
	if t.failure != nil {
		return nil
	}
	return t.keys[key]
}

func (k *txKey) item() Item {
	written := Item{Found: true, Value: k.Value, Size: len(k.Value)}
	switch {
	case k.Effect == protocol.NoEffect:
		return k.read
	case k.Effect == protocol.Deletes:
		return Item{}
	case k.Effect == protocol.PutsKeepTime:
		written.Expires = k.read.Expires
	case k.Effect == protocol.PutsUntil:
		written.Expires = time.Unix(0, int64(k.Lifetime))
	case k.Lifetime != 0:
		written.Expires = time.Now().Add(time.Duration(k.Lifetime))
	}
	return written
}

// fetch reads keys from the cluster.
func (t *Tx) fetch(keys []string) (err error) {
	var results []protocol.Result
	if t.attempt.hasBegun() {
		// A plain read could wait for a transaction that is waiting for this one.
		results, err = t.attempt.read(t.ctx, keys)
	} else {
		results, err = t.client.read(t.ctx, &protocol.Read{Keys: keys, Detailed: true})
	}
	for i, result := range results {
		k := t.keys[keys[i]]
		k.WasRead, k.Found, k.Tag, k.read = true, result.Found, result.Tag, itemOf(result)
	}
	return err
}

func (t *Tx) sortedKeys() []protocol.TxnKey {
	return convert(slices.Sorted(maps.Keys(t.keys)), func(key string) protocol.TxnKey { return t.keys[key].TxnKey })
}

// run runs f once, and commits. It returns errConflict if f must be run again.
func (t *Tx) run(f func(*Tx) error, lockFirst []protocol.TxnKey) (err error) {
	if len(lockFirst) > 0 {
		if err := t.attempt.lockFirst(t.ctx, lockFirst); err != nil {
			return err
		}
	}

	returned := false
	defer func() {
		// A panic may be the fault of values that were never there together. To
		// recover only in that case keeps the stack of a real one.
		if !returned && t.failure == nil && errors.Is(t.commit(false), errConflict) {
			_ = recover()
			err = errConflict
		}
	}()
	ownErr := f(t)
	returned = true

	if t.failure != nil {
		if errors.Is(ownErr, t.failure) {
			return ownErr // It may say more.
		}
		return t.failure
	}
	if ownErr == nil {
		// Keys that are past a limit may be the fault of such values too.
		if ownErr = protocol.CheckTxnKeys(t.sortedKeys()); ownErr == nil {
			return t.commit(true)
		}
	}
	if err := t.commit(false); err != nil {
		return err
	}
	return ownErr
}

// commit makes sure that the reads hold together, and with withWrites, writes in the same instant.
func (t *Tx) commit(withWrites bool) error {
	var keys []protocol.TxnKey
	writes := false
	for _, k := range t.sortedKeys() {
		if !withWrites {
			k.Effect, k.Value, k.Lifetime = protocol.NoEffect, "", 0
		}
		if k.WasRead || k.Effect != protocol.NoEffect {
			keys = append(keys, k)
		}
		writes = writes || k.Effect != protocol.NoEffect
	}
	if !writes && !t.attempt.hasBegun() {
		return t.readAgain(keys)
	}
	return t.attempt.commit(t.ctx, keys, writes)
}

// readAgain commits a transaction that only reads, and logs nothing. If no key has
// changed since it was read, there was an instant between the two passes when all were
// so. A read waits for a transaction that may be writing its key, and an absent key has a version.
func (t *Tx) readAgain(keys []protocol.TxnKey) error {
	if len(keys) < 2 {
		return nil
	}
	results, err := t.client.read(t.ctx, &protocol.Read{Keys: protocol.KeysOf(keys), Bare: true, Detailed: true})
	for i, result := range results {
		if !keys[i].IsUnchanged(result.Found, result.Tag) {
			return errConflict
		}
	}
	return err
}
