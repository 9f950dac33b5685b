package main

import (
	"sync/atomic"
	"time"

	"shardkv/tools/bench/load"
)

// A system is a running deployment of shardkv or of a peer.
type system interface {
	// ways lists how its client can be set up. The first is the default.
	ways() []way
}

// A way is one set-up of a client.
type way struct {
	name        string
	dial        func() (load.Store, error)
	onlyBatches bool // it differs from another way in nothing else
}

// A contender is a side on its stage.
type contender struct {
	side
	options
	site   *site
	system system
	way    way
	keys   load.Keyset
	seed   uint64 // of the next traffic
	stamps int    // given out so far
	moves  int    // made so far

	balances []atomic.Int64 // of the keys that have been used as accounts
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
	return c.connected(c.keys.Fill)
}

// connected gives work a new client, as one that has been busy may stay in a
// mode that suits a crowd and slows a lone caller.
func (c *contender) connected(work func(load.Store) error) error {
	s, err := c.way.dial()
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

// chooseWay finds the fastest way for some traffic, since that depends on the machine.
func (c *contender) chooseWay(t *trial) error {
	if c.system == nil {
		return nil
	}
	ways := c.system.ways()
	c.way = ways[0]
	if t == nil || len(ways) == 1 {
		return nil
	}
	totals, best := make([]float64, len(ways)), 0
	for range trials {
		for i, way := range ways {
			if way.onlyBatches && !t.hasBatches {
				continue
			}
			c.way = way
			got, err := t.measure(c, c.round/trialsPerRound)
			if err != nil {
				return err
			}
			totals[i] += got[t.rate]
			if totals[i] > totals[best] {
				best = i
			}
		}
	}
	c.way = ways[best]
	return nil
}

// measure sends traffic for a time, after a warm-up.
func (c *contender) measure(t load.Traffic, length time.Duration) (figures, error) {
	round := load.Round{WarmUp: c.newJob(t, c.keys), Measured: c.newJob(t, c.keys), Length: length}
	if versioned, ok := c.system.(*versionedCluster); ok {
		result, err := versioned.runCallers(round)
		return figuresOf(result), err
	}
	var clients []load.Store
	for len(clients) == 0 || t.ClientEach && len(clients) < t.Callers {
		s, err := c.way.dial() // See connected for why they are new.
		if err != nil {
			return nil, err
		}
		defer s.Close()
		clients = append(clients, s)
	}
	result, err := round.Run(clients...)
	return figuresOf(result), err
}

func (c *contender) during(t load.Traffic, s load.Store, keys load.Keyset, event func() error) (figures, error) {
	result, err := c.newJob(t, keys).During(s, event)
	return figuresOf(result), err
}

func (c *contender) newJob(t load.Traffic, keys load.Keyset) load.Job {
	c.seed++ // or the warm-up would fetch the very keys that are measured
	return load.Job{Traffic: t, Keys: keys, Stamp: c.newStamp(), Seed: c.seed}
}

func figuresOf(r load.Result) figures {
	return figures{callRate: r.CallRate, keyRate: r.KeyRate, p99: milliseconds(r.P99), slowestCall: milliseconds(r.Slowest)}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (c *contender) newStamp() load.Stamp {
	c.stamps++
	return load.NewStamp(c.stamps)
}
