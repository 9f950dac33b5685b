package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
	"shardkv/internal/sim/trace"
)

// Few keys, so that callers collide; spread out, so that moves split them.
var keys = []string{"#tag", "7up", "Apple", "apple", "fig", "kiwi", "lime", "pear", "user:1", "user:8", "élan"}

// A caller makes one random call after another, and records what it is told.
type caller struct {
	trace.Caller
	t       *testing.T
	random  *rand.Rand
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
		ctx, cancel := context.WithTimeout(c.t.Context(), timeout)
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
		c.checkError(c.Append(ctx, key, c.newValue()))
	default:
		_, err := c.Delete(ctx, key)
		c.checkError(err, client.ErrNotFound)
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
			if writes {
				c.checkError(c.Put(ctx, []string{key}, []string{value}))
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
	return fmt.Sprintf("(%d.%d)", c.ID, c.written)
}

// read reports whether it got an answer.
func (c *caller) read(ctx context.Context, some ...string) bool {
	_, err := c.Get(ctx, some...)
	if err == nil || errors.Is(err, client.ErrNotFound) {
		return true
	}
	assert.ErrorIs(c.t, err, client.ErrUnavailable)
	return false
}

func (c *caller) put(ctx context.Context, some ...string) {
	var values []string
	for range some {
		values = append(values, c.newValue())
	}
	c.checkError(c.Put(ctx, some, values))
}

func (c *caller) swap(ctx context.Context, key string) {
	read, err := c.GetItem(ctx, key)
	if err != nil {
		assert.ErrorIs(c.t, err, client.ErrUnavailable)
		return
	}
	time.Sleep(upTo(c.random, 100*time.Millisecond))
	c.checkError(c.Swap(ctx, key, read, c.newValue()), client.ErrConditionFailed)
}

// checkError accepts the ways in which a write may end on a faulty network.
func (c *caller) checkError(err error, alsoFine ...error) {
	fine := append(alsoFine, nil, client.ErrUnknownOutcome)
	if !slices.ContainsFunc(fine, func(target error) bool { return errors.Is(err, target) }) {
		assert.ErrorIs(c.t, err, client.ErrUnavailable)
	}
}
