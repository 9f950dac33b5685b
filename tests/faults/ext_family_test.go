package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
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

// The workload of transactions that checks their order.

// kin are a family of keys, each between other bounds of the nemesis.
var kin = [...]string{"5-kin", "D-kin", "H-kin", "R-kin", "W-kin"}

// A familyCall is a transaction or a plain call. The empty value is an absent key.
type familyCall struct {
	read, written map[int]string // by the index in kin
	appends       bool
	unknown       bool // It may be applied at any later time, or never.
}

func (c familyCall) String() string {
	var parts []string
	for i, key := range kin {
		if value, read := c.read[i]; read {
			parts = append(parts, fmt.Sprintf("read %s=%q", key, value))
		}
	}
	for i, key := range kin {
		switch value, written := c.written[i]; {
		case !written:
		case c.appends:
			parts = append(parts, fmt.Sprintf("wrote %s+=%q", key, value))
		case value == "":
			parts = append(parts, "deleted "+key)
		default:
			parts = append(parts, fmt.Sprintf("wrote %s=%q", key, value))
		}
	}
	if c.unknown {
		parts = append(parts, "but got no answer")
	}
	return strings.Join(parts, ", ")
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
	f.world.journal.Note("callers", "family-call", fmt.Sprintf("a call from %.3f s %v", start.Seconds(), call))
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
	if !porcupine.CheckOperations(familyModel, f.history) {
		w.t.Errorf("the calls on the keys that end in -kin are not strictly serializable:\n%s", explainFamily(f.history))
	}
}

// explainFamily gives the first answer that no order of the calls explains, and the writes that it should have seen.
func explainFamily(history []porcupine.Operation) string {
	history = slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
	// No later answer can mend a wrong one, so a binary search finds the first.
	first := sort.Search(len(history), func(i int) bool { return !porcupine.CheckOperations(familyModel, untilAnswer(history, i)) })
	wrong := history[first]
	explanation := "No order explains this call:\n" + describeFamilyCall(wrong) + "The latest writes to the keys that it read:\n"
	for _, write := range latestWrites(slices.Delete(history, first, first+1), wrong) {
		explanation += describeFamilyCall(write)
	}
	return explanation
}

// latestWrites goes back through the writes of each key that reader read, as far as
// one that replaced its value before reader began. It returns them oldest first.
func latestWrites(others []porcupine.Operation, reader porcupine.Operation) (writes []porcupine.Operation) {
	slices.SortFunc(others, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	sought := maps.Clone(reader.Input.(familyCall).read)
	for _, operation := range slices.Backward(others) {
		call, matters := operation.Input.(familyCall), false
		for i := range call.written {
			if _, isSought := sought[i]; isSought && operation.Call < reader.Return {
				matters = true
				if operation.Return < reader.Call && !call.appends {
					delete(sought, i)
				}
			}
		}
		if matters {
			writes = slices.Insert(writes, 0, operation)
		}
	}
	return writes
}

// untilAnswer returns what was known of a history, which is in the order of its
// answers, at the time of one answer. The calls under way had no outcome yet.
func untilAnswer(history []porcupine.Operation, last int) []porcupine.Operation {
	known := slices.Clone(history[:last+1])
	for _, operation := range history[last+1:] {
		if call := operation.Input.(familyCall); operation.Call <= history[last].Return {
			call.unknown = true
			known = append(known, porcupine.Operation{Call: operation.Call, Return: math.MaxInt64, Input: call})
		}
	}
	return known
}

func describeFamilyCall(operation porcupine.Operation) string {
	end := "never"
	if operation.Return < math.MaxInt64 {
		end = fmt.Sprintf("%.3f", time.Duration(operation.Return).Seconds())
	}
	return fmt.Sprintf("%8.3f to %6s  %v\n", time.Duration(operation.Call).Seconds(), end, operation.Input)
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

func TestAnAnomalyIsExplainedByItsOwnCalls(t *testing.T) {
	var history []porcupine.Operation
	call := func(c familyCall) {
		start := int64(len(history)) * int64(time.Second)
		history = append(history, porcupine.Operation{Call: start, Return: start + int64(time.Second/2), Input: c})
	}
	type values = map[int]string
	call(familyCall{written: values{1: "overwritten"}})
	call(familyCall{written: values{0: "", 1: "lost"}})
	call(familyCall{written: values{1: "more"}, appends: true})
	for range 5 {
		call(familyCall{written: values{2: "busy"}})
	}
	call(familyCall{written: values{3: "elsewhere"}})
	for range 3 {
		call(familyCall{read: values{1: "more", 2: "busy"}})
	}
	call(familyCall{written: values{1: "later"}})
	assert.Equal(t, `No order explains this call:
   9.000 to  9.500  read D-kin="more", read H-kin="busy"
The latest writes to the keys that it read:
   1.000 to  1.500  deleted 5-kin, wrote D-kin="lost"
   2.000 to  2.500  wrote D-kin+="more"
   7.000 to  7.500  wrote H-kin="busy"
`, explainFamily(history))
}
