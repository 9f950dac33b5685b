package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

// Few keys, so that callers collide; spread out, so that moves split them.
var keys = []string{"#tag", "7up", "Apple", "apple", "fig", "kiwi", "lime", "pear", "user:1", "user:8", "élan"}

// A caller makes one random call after another, and records what it is told.
type caller struct {
	world   *world
	id      int
	client  *client.ShardKvClient
	random  *rand.Rand
	history *history
	written int
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}

func (c *caller) run(until time.Time) {
	for time.Now().Before(until) {
		// A few calls are impatient, so that some outcomes are unknown.
		timeout := 20 * time.Second
		if c.random.IntN(12) == 0 {
			timeout = upTo(c.random, 100*time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(c.world.t.Context(), timeout)
		c.callOnce(ctx)
		cancel()
		time.Sleep(upTo(c.random, 120*time.Millisecond))
	}
}

func (c *caller) callOnce(ctx context.Context) {
	key := pick(c.random, keys)
	switch n := c.random.IntN(21); {
	case n < 6:
		c.read(ctx, key)
	case n < 8:
		c.read(ctx, c.someKeys()...)
	case n < 10:
		c.put(ctx, key)
	case n < 12:
		c.put(ctx, c.someKeys()...)
	case n < 14:
		c.swap(ctx, key)
	case n < 15:
		c.burst(ctx)
	case n < 19:
		start, value := c.world.journal.now(), c.newValue()
		c.recordWrite(start, c.client.Append(ctx, key, value), outcome{}, operation{verb: "append", key: key, value: value})
	default:
		start := c.world.journal.now()
		old, err := c.client.Delete(ctx, key)
		told := outcome{found: err == nil, value: old}
		if errors.Is(err, client.ErrNotFound) {
			err = nil
		}
		c.recordWrite(start, err, told, operation{verb: "delete", key: key})
	}
}

// burst makes several Gets or Puts at once, which the client may batch.
func (c *caller) burst(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	writes := c.random.IntN(3) > 0
	for range 5 {
		key, value := pick(c.random, keys), c.newValue()
		calls.Go(func() {
			if start := c.world.journal.now(); writes {
				c.recordWrite(start, c.client.Put(ctx, key, value), outcome{}, operation{verb: "put", key: key, value: value})
			} else {
				c.read(ctx, key)
			}
		})
	}
}

func (c *caller) someKeys() []string {
	some := slices.Clone(keys)
	c.random.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
	return some[:2+c.random.IntN(3)]
}

// newValue is unique, so that a write applied twice or lost cannot hide.
func (c *caller) newValue() string {
	c.written++
	return fmt.Sprintf("(%d.%d)", c.id, c.written)
}

// read reports whether it got an answer.
func (c *caller) read(ctx context.Context, some ...string) bool {
	start := c.world.journal.now()
	values, err := c.client.MultiGet(ctx, some)
	end := c.world.journal.now()
	for i, key := range some {
		if err == nil {
			c.history.add(c.id, operation{verb: "get", key: key}, outcome{found: true, value: values[i]}, start, end)
		} else if errors.Is(err, client.ErrNotFound) && strings.HasSuffix(err.Error(), strconv.Quote(key)) {
			c.history.add(c.id, operation{verb: "get", key: key}, outcome{}, start, end)
		}
	}
	if err == nil || errors.Is(err, client.ErrNotFound) {
		return true
	}
	assert.ErrorIs(c.world.t, err, client.ErrUnavailable)
	return false
}

func (c *caller) put(ctx context.Context, some ...string) {
	var values []string
	var ops []operation
	for _, key := range some {
		values = append(values, c.newValue())
		ops = append(ops, operation{verb: "put", key: key, value: values[len(values)-1]})
	}
	start := c.world.journal.now()
	c.recordWrite(start, c.client.MultiPut(ctx, some, values), outcome{}, ops...)
}

func (c *caller) swap(ctx context.Context, key string) {
	start := c.world.journal.now()
	items, err := c.client.GetItems(ctx, []string{key})
	if err != nil {
		assert.ErrorIs(c.world.t, err, client.ErrUnavailable)
		return
	}
	read, condition := items[0], client.Condition{Absent: true}
	c.history.add(c.id, operation{verb: "get", key: key}, outcome{found: read.Found, value: read.Value}, start, c.world.journal.now())
	if read.Found {
		condition = client.Condition{Match: []client.Tag{read.Tag}}
	}
	time.Sleep(upTo(c.random, 100*time.Millisecond))

	start, op := c.world.journal.now(), operation{"swap", key, c.newValue(), cell{read.Found, read.Value}}
	_, _, err = c.client.PutIf(ctx, key, op.value, condition)
	told := outcome{refused: errors.Is(err, client.ErrConditionFailed)}
	if told.refused {
		err = nil
		c.world.journal.note(start, "callers", "condition-failed", fmt.Sprint(op))
	} else if err == nil {
		c.world.journal.note(start, "callers", "condition-held", fmt.Sprint(op))
	}
	c.recordWrite(start, err, told, op)
}

func (c *caller) recordWrite(start int64, err error, told outcome, ops ...operation) {
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		told = outcome{unknown: true}
		c.world.journal.note(start, "callers", "unknown-outcome", fmt.Sprint(ops, ": ", err))
	case err != nil:
		// It is left out, so the check fails if it was applied after all.
		assert.ErrorIs(c.world.t, err, client.ErrUnavailable)
		return
	}
	end := c.world.journal.now()
	for _, op := range ops {
		c.history.add(c.id, op, told, start, end)
	}
}
