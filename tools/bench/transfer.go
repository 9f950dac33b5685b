package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/tools/bench/load"
)

// These rows move one unit from one account to another, in a transaction that reads both.

const (
	hotCallers, hotAccounts = 32, 10
	checkedAccounts         = 100
)

var (
	transferRate    = figure{"rate", "transfers/s"}
	fewestTransfers = figure{"slowest caller", "transfers/s"}

	transfer      = transferRow("transfer", "three groups of three: transfers, 64 callers", crowd, usualKeys)
	transferLocal = transferRow("transfer-local", "group of three: transfers, 64 callers", crowd, usualKeys)
	transferHot   = transferRow("transfer-hot", "three groups of three: 32 callers on ten accounts", hotCallers, hotAccounts)
)

func transferRow(name, work string, callers, accounts int) row {
	measure := func(c *contender, length time.Duration) (got figures, err error) {
		if c.balances == nil {
			c.balances = make([]atomic.Int64, c.keys.Count)
		}
		err = c.connected(func(s load.Store) (err error) {
			b := bank{store: s, keys: c.keys, balances: c.balances[:min(accounts, c.keys.Count)], callers: callers}
			c.seed += 2
			if _, err = b.run(c.seed, length/load.WarmUpsPerRound); err == nil {
				got, err = b.run(c.seed+1, length)
			}
			return err
		})
		return got, err
	}
	return row{
		name: name, work: work, shown: []figure{transferRate, p99, fewestTransfers},
		trial:  &trial{measure: measure, rate: transferRate},
		sample: func(c *contender) (figures, error) { return measure(c, c.round) },
	}
}

// A bank knows what each account should hold.
type bank struct {
	store    load.Store
	keys     load.Keyset
	balances []atomic.Int64
	callers  int
}

// balanceOf takes the value with which a key was loaded for 0.
func balanceOf(value string) int64 {
	balance, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0
	}
	return balance
}

func plus(value string, amount int64) string { return strconv.FormatInt(balanceOf(value)+amount, 10) }

// transfer reads both accounts in one round trip, on either side.
func (b bank) transfer(from, to string) error {
	switch s := b.store.(type) {
	case *client.ShardKvClient:
		return s.Transact(context.Background(), func(tx *client.Tx) error {
			items, err := tx.GetItems([]string{from, to})
			if err != nil {
				return err
			}
			tx.Put(from, plus(items[0].Value, -1))
			tx.Put(to, plus(items[1].Value, +1))
			return nil
		})
	case etcdStore:
		_, err := concurrency.NewSTM(s.pick(), func(tx concurrency.STM) error {
			tx.Put(from, plus(tx.Get(from), -1))
			tx.Put(to, plus(tx.Get(to), +1))
			return nil
		}, concurrency.WithPrefetch(from, to))
		return err
	}
	return errors.ErrUnsupported
}

func (b bank) run(seed uint64, length time.Duration) (figures, error) {
	latencies := make([][]time.Duration, b.callers)
	var calling errgroup.Group
	began := time.Now()
	for caller := range b.callers {
		calling.Go(func() error {
			random := rand.New(rand.NewPCG(seed, uint64(caller)))
			for start := time.Now(); start.Sub(began) < length; start = time.Now() {
				from := random.IntN(len(b.balances))
				to := (from + 1 + random.IntN(len(b.balances)-1)) % len(b.balances)
				if err := b.transfer(b.keys.Key(from), b.keys.Key(to)); err != nil {
					return err
				}
				latencies[caller] = append(latencies[caller], time.Since(start))
				b.balances[from].Add(-1)
				b.balances[to].Add(+1)
			}
			return nil
		})
	}
	if err := calling.Wait(); err != nil {
		return nil, err
	}
	took := time.Since(began).Seconds()
	all := slices.Sorted(slices.Values(slices.Concat(latencies...)))
	fewest := slices.MinFunc(latencies, func(a, b []time.Duration) int { return cmp.Compare(len(a), len(b)) })
	return figures{
		transferRate: float64(len(all)) / took, p99: milliseconds(all[len(all)*99/100]), fewestTransfers: float64(len(fewest)) / took,
	}, b.check()
}

// check reads back the first accounts that are not at 0.
func (b bank) check() error {
	for i, checked := 0, 0; i < len(b.balances) && checked < checkedAccounts; i++ {
		want := b.balances[i].Load()
		if want == 0 {
			continue
		}
		checked++
		value, err := b.store.Get(context.Background(), b.keys.Key(i))
		if err != nil || balanceOf(value) != want {
			return errors.Join(err, fmt.Errorf("account %s has %q, and should have %d", b.keys.Key(i), value, want))
		}
	}
	return nil
}
