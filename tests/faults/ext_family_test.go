package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
)

// The two workloads of transactions.

// kin are a family of keys, each between other bounds of the nemesis.
var kin = [...]string{"5-kin", "D-kin", "H-kin", "R-kin", "W-kin"}

// A familyCall is a transaction or a plain call. The empty value is an absent key.
type familyCall struct {
	read, written map[int]string // by the index in kin
	appends       bool
	unknown       bool // It may be applied at any later time, or never.
}

// familyModel is strict serializability: linearizability, with the whole family as one object.
var familyModel = porcupine.Model{
	Init: func() any { return [len(kin)]string{} },
	Step: func(state, input, _ any) (bool, any) {
		values, call := state.([len(kin)]string), input.(familyCall)
		for i, value := range call.read {
			if values[i] != value {
				return call.unknown, values
			}
		}
		for i, value := range call.written {
			if call.appends {
				value = values[i] + value
			}
			values[i] = value
		}
		return true, values
	},
}

// family mixes transactions with plain calls, and has Porcupine look for an order of them all.
type family struct {
	transactors
	world  *world
	values atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
}

func (f *family) prepare(w *world) {
	f.world = w
	f.dial(w)
}

func (f *family) start(n *nemesis, newRandom func() *rand.Rand) {
	f.run(n, newRandom, f.anyCall, func(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
		f.transact(ctx, c, random.Perm(len(kin))[:1], random.Perm(len(kin))[:3], random)
	})
}

func (f *family) newValue() string { return fmt.Sprintf("(%d)", f.values.Add(1)) }

func (f *family) anyCall(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
	some := func(least, most int) []int { return random.Perm(len(kin))[:least+random.IntN(most-least+1)] }
	i, start := random.IntN(len(kin)), f.world.journal.Now()
	switch n := random.IntN(12); {
	case n < 5:
		f.transact(ctx, c, some(0, 3), some(1, 3), random)
	case n < 7:
		f.transact(ctx, c, some(2, len(kin)), nil, random)
	case n < 9:
		value, err := c.Get(ctx, kin[i])
		f.record(start, familyCall{read: map[int]string{i: value}}, unlessNotFound(err))
	case n < 10:
		value := f.newValue()
		f.record(start, familyCall{written: map[int]string{i: value}}, c.Put(ctx, kin[i], value))
	case n < 11:
		value := f.newValue()
		f.record(start, familyCall{written: map[int]string{i: value}, appends: true}, c.Append(ctx, kin[i], value))
	default:
		old, err := c.Delete(ctx, kin[i])
		call := familyCall{written: map[int]string{i: ""}}
		if unlessNotFound(err) == nil {
			call.read = map[int]string{i: old}
		}
		f.record(start, call, unlessNotFound(err))
	}
}

func unlessNotFound(err error) error {
	if errors.Is(err, client.ErrNotFound) {
		return nil
	}
	return err
}

var errChangedItsMind = errors.New("the function has changed its mind")

// transact records the last run of its function, since only that one can have committed.
func (f *family) transact(ctx context.Context, c *client.ShardKvClient, reads, writes []int, random *rand.Rand) {
	var call familyCall
	start, givesUp := f.world.journal.Now(), random.IntN(10) == 0
	err := f.world.transact(ctx, c, func(tx *client.Tx) error {
		call = familyCall{read: map[int]string{}, written: map[int]string{}}
		for _, i := range reads {
			value, err := tx.Get(kin[i])
			if unlessNotFound(err) != nil {
				return err
			}
			call.read[i] = value
		}
		for _, i := range writes {
			if random.IntN(4) == 0 {
				call.written[i] = ""
				tx.Delete(kin[i])
			} else {
				call.written[i] = f.newValue()
				tx.Put(kin[i], call.written[i])
			}
		}
		if givesUp {
			return errChangedItsMind
		}
		return nil
	})
	if errors.Is(err, errChangedItsMind) {
		call.written, err = nil, nil // Its reads must still have held together.
	}
	f.record(start, call, err)
}

// record leaves out a call that is said to have changed nothing, so the check fails if it did.
func (f *family) record(start time.Duration, call familyCall, err error) {
	f.world.mayFail(err)
	operation := porcupine.Operation{Call: int64(start), Return: int64(f.world.journal.Now())}
	if call.unknown = errors.Is(err, client.ErrUnknownOutcome); call.unknown {
		operation.Return = math.MaxInt64
	} else if err != nil {
		return
	}
	operation.Input = call
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = append(f.history, operation)
}

func (f *family) check(w *world) {
	for i, key := range kin {
		start := w.journal.Now()
		value, err := w.admin.Get(w.t.Context(), key)
		require.NoError(w.t, unlessNotFound(err))
		f.record(start, familyCall{read: map[int]string{i: value}}, nil)
	}
	if porcupine.CheckOperations(familyModel, f.history) {
		return
	}
	slices.SortFunc(f.history, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var calls strings.Builder
	for _, operation := range f.history {
		fmt.Fprintf(&calls, "%v to %v: %+v\n", time.Duration(operation.Call), time.Duration(operation.Return), operation.Input)
	}
	w.t.Errorf("the calls on %q are not strictly serializable:\n%s", kin, &calls)
}

func TestFamilyModelRefusesAnomalies(t *testing.T) {
	type values = map[int]string
	at := func(start, end int64, call familyCall) porcupine.Operation {
		return porcupine.Operation{Call: start, Return: end, Input: call}
	}
	both := familyCall{written: values{0: "a", 1: "b"}}
	for anomaly, history := range map[string][]porcupine.Operation{
		"half of a transaction": {at(0, 9, both), at(1, 8, familyCall{read: values{0: "a", 1: ""}})},
		"a stale read":          {at(0, 1, both), at(2, 3, familyCall{read: values{1: ""}})},
		"write skew": {
			at(0, 9, familyCall{read: values{0: ""}, written: values{1: "b"}}),
			at(0, 9, familyCall{read: values{1: ""}, written: values{0: "a"}}),
		},
	} {
		assert.False(t, porcupine.CheckOperations(familyModel, history), anomaly)
		assert.True(t, porcupine.CheckOperations(familyModel, history[:1]), anomaly)
	}
}

var accounts = []string{"3-account", "9-account", "C-account", "M-account", "S-account", "X-account"}

// There is so little money that accounts are often empty, and so deleted.
const bankTotal = 4

// bank moves money between accounts, and every audit must find all of it.
type bank struct {
	transactors
	world *world
}

func (b *bank) prepare(w *world) {
	b.world = w
	b.dial(w)
	for _, account := range accounts[:bankTotal] {
		w.put(account, "1")
	}
}

func (b *bank) start(n *nemesis, newRandom func() *rand.Rand) {
	b.run(n, newRandom, func(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
		if random.IntN(3) == 0 {
			b.world.mayFail(b.audit(ctx, c, random.IntN(len(accounts))))
		} else {
			b.transfer(ctx, c, random)
		}
	}, b.transfer)
}

func (b *bank) check(w *world) { require.NoError(w.t, b.audit(w.t.Context(), w.admin, 0)) }

func balances(tx *client.Tx, names ...string) (amounts []int, err error) {
	items, err := tx.GetItems(names)
	for _, item := range items {
		amount, _ := strconv.Atoi(item.Value) // An absent account has nothing.
		amounts = append(amounts, amount)
	}
	return amounts, err
}

func (b *bank) transfer(ctx context.Context, c *client.ShardKvClient, random *rand.Rand) {
	order := random.Perm(len(accounts))
	pair := []string{accounts[order[0]], accounts[order[1]]}
	b.world.mayFail(b.world.transact(ctx, c, func(tx *client.Tx) error {
		amounts, err := balances(tx, pair...)
		if err != nil {
			return err
		}
		sum := amounts[0] + amounts[1]
		share := random.IntN(sum + 1)
		for i, amount := range []int{share, sum - share} {
			if amount == 0 {
				tx.Delete(pair[i])
			} else {
				tx.Put(pair[i], strconv.Itoa(amount))
			}
		}
		return nil
	}))
}

// audit reads the accounts in two parts, so that transfers can come between.
func (b *bank) audit(ctx context.Context, c *client.ShardKvClient, split int) error {
	var seen []int
	err := b.world.transact(ctx, c, func(tx *client.Tx) error {
		if _, err := balances(tx, accounts[:split]...); err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
		var err error
		seen, err = balances(tx, accounts...)
		return err
	})
	if err == nil {
		total := 0
		for _, amount := range seen {
			total += amount
		}
		assert.Equal(b.world.t, bankTotal, total, "an audit saw %v", seen)
		b.world.journal.Note("callers", "audit", fmt.Sprint("an audit saw ", seen))
	}
	return err
}
