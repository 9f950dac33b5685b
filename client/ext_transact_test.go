package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/common"
	"shardkv/shardkvtest"
)

// The faults that transactions, lifetimes and followers survive are in tests/faults.

// inEachCluster runs a test where apple and pear are on one server, and where they may not be.
func inEachCluster(t *testing.T, test func(*testing.T, context.Context, *client.ShardKvClient)) {
	for name, options := range map[string]shardkvtest.Options{"one server": {Servers: 1}, "ranges": {}, "hash": {Placement: "hash"}} {
		t.Run(name, func(t *testing.T) { test(t, t.Context(), shardkvtest.Start(t, options).Client) })
	}
}

func add(tx *client.Tx, key string, delta int) error {
	value, err := tx.Get(key)
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(value)
	tx.Put(key, strconv.Itoa(n+delta))
	return err
}

func TestTransfersBetweenFewAccountsKeepTheTotal(t *testing.T) {
	inEachCluster(t, func(t *testing.T, ctx context.Context, c *client.ShardKvClient) {
		accounts := []string{"apple", "kiwi", "pear"}
		require.NoError(t, c.MultiPut(ctx, accounts, []string{"0", "0", "0"}))
		var callers errgroup.Group
		for caller := range 12 {
			callers.Go(func() error {
				for range 25 {
					total := 0
					err := c.Transact(ctx, func(tx *client.Tx) error {
						if caller >= 3 {
							return errors.Join(add(tx, accounts[caller%3], caller), add(tx, accounts[(caller+1)%3], -caller))
						}
						total = 0
						for _, account := range accounts {
							value, err := tx.Get(account)
							if err != nil {
								return err
							}
							n, _ := strconv.Atoi(value)
							total += n
						}
						return nil
					})
					if err != nil || total != 0 {
						return errors.Join(err, fmt.Errorf("the total is %d", total))
					}
				}
				return nil
			})
		}
		require.NoError(t, callers.Wait())
		values, err := c.MultiGet(ctx, accounts)
		require.NoError(t, err)
		assert.Equal(t, []string{"-150", "75", "75"}, values)
	})
}

func TestATransactionSeesItsOwnWrites(t *testing.T) {
	inEachCluster(t, func(t *testing.T, ctx context.Context, c *client.ShardKvClient) {
		require.NoError(t, c.PutFor(ctx, "apple", "red", time.Hour))
		require.NoError(t, c.PutFor(ctx, "fig", "purple", time.Hour))
		apple, err := c.GetItem(ctx, "apple")
		require.NoError(t, err)
		require.NoError(t, c.Transact(ctx, func(tx *client.Tx) error {
			tx.PutKeepingLifetime("apple", "green")
			tx.Put("fig", "black")
			tx.PutFor("pear", "first", time.Minute)
			tx.PutKeepingLifetime("pear", "second")
			tx.Put("zest", "gone")
			tx.Delete("zest")
			items, err := tx.GetItems([]string{"apple", "pear", "zest", "pear"})
			require.NoError(t, err)
			assert.Equal(t, client.Item{Found: true, Value: "green", Size: 5, Expires: apple.Expires}, items[0])
			assert.Equal(t, "second", items[3].Value)
			assert.False(t, items[2].Found)
			return nil
		}))
		items, err := c.GetItems(ctx, []string{"apple", "fig", "pear", "zest"})
		require.NoError(t, err)
		assert.Equal(t, apple.Expires, items[0].Expires)
		assert.Zero(t, items[1].Expires)
		assert.Equal(t, "second", items[2].Value)
		assert.True(t, items[2].Expires.Before(apple.Expires) && !items[2].Expires.IsZero())
		assert.Equal(t, client.Item{}, items[3])
	})
}

func TestAnErrorOrAPanicCountsOnlyIfTheReadsHeldTogether(t *testing.T) {
	errOwn := errors.New("out of pears")
	for name, fail := range map[string]func() error{"error": func() error { return errOwn }, "panic": func() error { panic(errOwn) }} {
		t.Run(name, func(t *testing.T) {
			c, ctx := shardkvtest.Start(t, shardkvtest.Options{}).Client, t.Context()
			runs := 0
			transact := func() (err error) {
				defer func() {
					if recovered, ok := recover().(error); ok {
						err = recovered
					}
				}()
				return c.Transact(ctx, func(tx *client.Tx) error {
					_, _ = tx.Get("apple")
					if runs++; runs <= 2 {
						// The key is absent again, so only its version shows that it was there.
						require.NoError(t, c.Put(ctx, "apple", "red"))
						_, err := c.Delete(ctx, "apple")
						require.NoError(t, err)
					}
					_, _ = tx.Get("pear")
					tx.Put("kiwi", "never")
					return fail()
				})
			}
			require.ErrorIs(t, transact(), errOwn)
			assert.Equal(t, 3, runs)
			_, err := c.Get(ctx, "kiwi")
			assert.ErrorIs(t, err, client.ErrNotFound)
		})
	}
}

func TestATransactionAtItsLimitsCommitsAndOnePastThemDoesNot(t *testing.T) {
	c, ctx := shardkvtest.Start(t, shardkvtest.Options{}).Client, t.Context()
	large := strings.Repeat("v", common.MaxValueBytes)
	write := func(keys int, largeKeys ...string) error {
		return c.Transact(ctx, func(tx *client.Tx) error {
			for i := range keys {
				tx.Put(fmt.Sprintf("%c%d", 'a'+i%26, i), "small")
			}
			for _, key := range largeKeys {
				tx.Put(key, large)
			}
			return nil
		})
	}
	assert.ErrorIs(t, write(common.MaxTransactionKeys+1), client.ErrInvalid)
	assert.ErrorIs(t, write(1, "apple", "pear"), client.ErrInvalid)
	assert.ErrorIs(t, write(1, ""), client.ErrInvalid)
	count, err := c.Count(ctx)
	require.NoError(t, err)
	require.Zero(t, count)

	require.NoError(t, write(common.MaxTransactionKeys-1, "pear"))
	count, err = c.Count(ctx)
	require.NoError(t, err)
	assert.Equal(t, common.MaxTransactionKeys, count)
}

func TestWhichWritesKeepALifetime(t *testing.T) {
	inEachCluster(t, func(t *testing.T, ctx context.Context, c *client.ShardKvClient) {
		item := func() client.Item {
			found, err := c.GetItem(ctx, "kiwi")
			require.NoError(t, err)
			return found
		}
		require.ErrorIs(t, c.Expire(ctx, "kiwi", time.Hour), client.ErrNotFound)
		require.ErrorIs(t, c.Persist(ctx, "kiwi"), client.ErrNotFound)
		for _, lifetime := range []time.Duration{0, -time.Second, common.MaxLifetime + 1} {
			require.ErrorIs(t, c.PutFor(ctx, "kiwi", "4", lifetime), client.ErrInvalid)
		}
		require.ErrorIs(t, c.PutUntil(ctx, "kiwi", "4", time.Now().AddDate(500, 0, 0)), client.ErrInvalid)

		require.NoError(t, c.PutFor(ctx, "kiwi", "4", time.Hour))
		first := item()
		require.NotZero(t, first.Expires)
		require.NoError(t, c.Append(ctx, "kiwi", "1"))
		_, err := c.Increment(ctx, "kiwi", 1)
		require.NoError(t, err)
		second := item()
		assert.Equal(t, first.Expires, second.Expires)

		require.NoError(t, c.Expire(ctx, "kiwi", 2*time.Hour))
		assert.True(t, item().Expires.After(first.Expires))
		assert.NotEqual(t, second.Tag, item().Tag)
		require.NoError(t, c.Persist(ctx, "kiwi"))
		assert.Equal(t, client.Item{Found: true, Value: "42", Size: 2, Tag: item().Tag}, item())

		require.NoError(t, c.PutUntil(ctx, "kiwi", "4", first.Expires))
		assert.Equal(t, first.Expires, item().Expires)
		require.NoError(t, c.Put(ctx, "kiwi", "5"))
		assert.Zero(t, item().Expires)

		require.NoError(t, c.PutUntil(ctx, "kiwi", "old", time.Unix(1, 0)))
		require.NoError(t, c.Append(ctx, "kiwi", "new"))
		assert.Equal(t, client.Item{Found: true, Value: "new", Size: 3, Tag: item().Tag}, item())
	})
}

func TestAFollowerSeesWhatIsThereAndThenWhatChanges(t *testing.T) {
	inEachCluster(t, func(t *testing.T, ctx context.Context, c *client.ShardKvClient) {
		require.NoError(t, c.MultiPut(ctx, []string{"pear", "PEACH", "apple"}, []string{"green", "no", "no"}))
		// Each change that is seen brings about the next.
		script := []struct {
			want client.Change
			then func() error
		}{
			{client.Change{Key: "pear", Value: "green"}, func() error { return nil }},
			{client.Change{Synced: true}, func() error { return c.MultiPut(ctx, []string{"apple", "plum"}, []string{"no", "blue"}) }},
			{client.Change{Key: "plum", Value: "blue"}, func() error { return c.Expire(ctx, "plum", 300*time.Millisecond) }},
			{client.Change{Key: "plum", Deleted: true}, func() error {
				return c.Transact(ctx, func(tx *client.Tx) error {
					tx.Delete("apple")
					tx.Delete("pear")
					return nil
				})
			}},
			{client.Change{Key: "pear", Deleted: true}, nil},
		}
		for change, err := range c.Follow(ctx, client.Range{Prefix: "p"}) {
			require.NoError(t, err)
			if change == (client.Change{Key: "plum", Value: "blue"}) && script[0].want.Deleted {
				continue // The new deadline is a state that may be seen or skipped.
			}
			require.Equal(t, script[0].want, change)
			if script[0].then == nil {
				break
			}
			require.NoError(t, script[0].then())
			script = script[1:]
		}
	})
}
