package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"shardkv/tools/bench/load"
)

const (
	shards = 3
	// movingShare is nearly all of the first server's third.
	movingShare = 0.33
	// serverPoll is how often shardkv's servers ask the controller for news.
	serverPoll = 250 * time.Millisecond
	// settling lets the other side finish tidying up after its own move.
	settling = time.Second
)

// A sharded system can move keys between its servers.
type sharded interface {
	// move gives a server the movingShare of the keys, and returns how long after the command the move was committed.
	move(to int) (time.Duration, error)
	// keyCounts returns how many keys each server stores.
	keyCounts() ([]int, error)
}

func sampleMove(c *contender) (figures, error) {
	return c.measureMove(c.keys, c.keys.Count, c.system.(sharded).move)
}

// sampleGrownMove moves keys that have a range to themselves, so that they are
// the same keys however many others there are. The load is on them alone.
func sampleGrownMove(c *contender) (figures, error) {
	apart := load.Keyset{Prefix: "aux:", Count: c.scaled(movingKeys)}
	if c.moves == 0 {
		if err := c.connected(apart.Fill); err != nil {
			return nil, err
		}
	}
	return c.measureMove(apart, c.keys.Count+apart.Count, func(to int) (time.Duration, error) {
		return c.system.(*cluster).moveRange(to, apart.Prefix, c.keys.Prefix)
	})
}

// measureMove moves keys from the first server to the second, or back. The load
// goes on until the sender has dropped its copy, which can stall callers too.
func (c *contender) measureMove(busy load.Keyset, total int, move func(to int) (time.Duration, error)) (got figures, err error) {
	c.moves++
	to := c.moves % 2
	var before, after []int
	var took time.Duration
	err = c.connected(func(s load.Store) error {
		if _, err := c.during(steady, s, busy, func() (err error) {
			before, err = c.awaitCounts(total, func([]int) bool { return true })
			time.Sleep(settling + rand.N(serverPoll)) // or the command would come just after a poll
			return err
		}); err != nil {
			return err
		}
		got, err = c.during(steady, s, busy, func() (err error) {
			if took, err = move(to); err == nil {
				after, err = c.awaitCounts(total, func(counts []int) bool { return counts[to] > before[to] })
			}
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	got[keyRate], got[moveTime] = float64(after[to]-before[to])/took.Seconds(), milliseconds(took)
	return got, nil
}

// awaitCounts waits until the servers have just as many keys as there are.
func (c *contender) awaitCounts(total int, ready func(counts []int) bool) (counts []int, err error) {
	err = c.site.await("the counts of keys", func() error {
		if counts, err = c.system.(sharded).keyCounts(); err != nil {
			return err
		}
		sum := 0
		for _, count := range counts {
			sum += count
		}
		if sum != total {
			return fmt.Errorf("the servers have %v, which should add up to %d", counts, total)
		}
		if !ready(counts) {
			return errors.New("no keys have arrived")
		}
		return nil
	})
	return counts, err
}
