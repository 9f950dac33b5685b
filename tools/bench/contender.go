package main

import (
	"context"
	"time"
)

// warmUpsPerRound makes the warm-up a fifth of the time that is measured.
const warmUpsPerRound = 5

// A system is a running deployment of shardkv or of a peer.
type system interface {
	// ways lists how its client can be set up. The first is the default.
	ways() []way
}

// A way is one set-up of a client.
type way struct {
	name        string
	dial        func() (store, error)
	onlyBatches bool // it differs from another way in nothing else
}

// A store is a connected client, safe for concurrent use. A missing key is an error.
type store interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
	MultiGet(ctx context.Context, keys []string) ([]string, error)
	MultiPut(ctx context.Context, keys, values []string) error
	Close() error
}

// A contender is a side on its stage.
type contender struct {
	side
	options
	site   *site
	system system
	way    way
	keys   keyset
	seed   uint64 // of the next traffic
	stamps int    // given out so far
	moves  int    // made so far
}

func (c *contender) launch() (err error) {
	if c.system, err = c.start(c.site); err == nil {
		c.way = c.system.ways()[0]
	}
	return err
}

func (c *contender) deploy() error {
	if err := c.launch(); err != nil {
		return err
	}
	return c.connected(c.keys.load)
}

// connected gives work a new client, as one that has been busy may stay in a
// mode that suits a crowd and slows a lone caller.
func (c *contender) connected(work func(store) error) error {
	s, err := c.way.dial()
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

// chooseWay finds the fastest way for some traffic, since that depends on the machine.
func (c *contender) chooseWay(t *traffic) error {
	if c.system == nil {
		return nil
	}
	ways := c.system.ways()
	if c.way = ways[0]; t == nil || len(ways) == 1 {
		return nil
	}
	totals, best := make([]float64, len(ways)), 0
	for range trials {
		for i, way := range ways {
			if way.onlyBatches && t.batch == 0 {
				continue
			}
			c.way = way
			got, err := c.measure(*t, c.round/trialsPerRound)
			if err != nil {
				return err
			}
			if totals[i] += got[keyRate]; totals[i] > totals[best] {
				best = i
			}
		}
	}
	c.way = ways[best]
	return nil
}

// measure sends traffic for a time, after a warm-up.
func (c *contender) measure(t traffic, length time.Duration) (got figures, err error) {
	err = c.connected(func(s store) error {
		for _, length := range []time.Duration{length / warmUpsPerRound, length} {
			if got, err = c.during(t, s, c.keys, func() error { time.Sleep(length); return nil }); err != nil {
				return err
			}
		}
		return nil
	})
	return got, err
}

func (c *contender) during(t traffic, s store, keys keyset, event func() error) (figures, error) {
	c.seed++ // or the warm-up would fetch the very keys that are measured
	return t.during(s, keys, c.newStamp(), c.seed, event)
}

func (c *contender) newStamp() stamp {
	c.stamps++
	return newStamp(c.stamps)
}
