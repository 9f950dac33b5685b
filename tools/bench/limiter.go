package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/tools/bench/load"
)

// These rows count a request against a limit, with the kind of script that rate limiters use.

const limiterScript = `
redis.call('set', KEYS[1], 0, 'EX', ARGV[2], 'NX')
local used = redis.call('incrby', KEYS[1], ARGV[1])
if redis.call('pttl', KEYS[1]) == -1 then
	redis.call('expire', KEYS[1], ARGV[2])
end
return used`

var (
	scriptRate = figure{"rate", "scripts/s"}

	limiter    = limiterRow("limiter", "a rate limiter's script, 64 connections", usualKeys)
	limiterHot = limiterRow("limiter-hot", "the same, all on one key", 1)
)

func limiterRow(name, work string, users int) row {
	measure := func(c *contender, length time.Duration) (got figures, err error) {
		err = c.connected(func(s load.Store) (err error) {
			c.seed += 2
			if _, err = runLimiter(s.(respStore), c.seed, c.newStamp(), load.Keyset{Prefix: c.keys.Prefix, Count: users}, length/load.WarmUpsPerRound); err == nil {
				got, err = runLimiter(s.(respStore), c.seed+1, c.newStamp(), load.Keyset{Prefix: c.keys.Prefix, Count: users}, length)
			}
			return err
		})
		return got, err
	}
	return row{name: name, work: work, shown: []figure{scriptRate}, sample: func(c *contender) (figures, error) { return measure(c, c.round) }}
}

// runLimiter uses new keys, and checks each count against the requests that have been sent and answered.
func runLimiter(s respStore, seed uint64, stamp load.Stamp, users load.Keyset, length time.Duration) (figures, error) {
	sent, answered := make([]atomic.Int64, users.Count), make([]atomic.Int64, users.Count)
	var total atomic.Int64
	var calling errgroup.Group
	began := time.Now()
	for caller := range uint64(crowd) {
		calling.Go(func() error {
			random := rand.New(rand.NewPCG(seed, caller))
			for time.Since(began) < length {
				user := random.IntN(users.Count)
				// The key begins as the loaded ones do, so it is spread over the servers like them.
				key := users.Key(user) + ":" + string(stamp)
				least := answered[user].Load() + 1
				sent[user].Add(1)
				// nutcracker has no SCRIPT LOAD, so both sides get the source each time.
				replies, err := s.pipeline(1, func(c *respConn, _ int) { c.add("EVAL", limiterScript, "1", key, "1", "60") })
				if used, _ := strconv.ParseInt(replies[0], 10, 64); err != nil || used < least || used > sent[user].Load() {
					return errors.Join(err, fmt.Errorf("%s has the count %q", key, replies[0]))
				}
				answered[user].Add(1)
				total.Add(1)
			}
			return nil
		})
	}
	err := calling.Wait()
	return figures{scriptRate: float64(total.Load()) / time.Since(began).Seconds()}, err
}
