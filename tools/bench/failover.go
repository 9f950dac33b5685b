package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"shardkv/tools/bench/load"
)

const (
	probeInterval = 5 * time.Millisecond
	probeTimeout  = time.Second
	// quietBeforeKill is more than a heartbeat, by a random part of one.
	quietBeforeKill, heartbeat = 500 * time.Millisecond, 100 * time.Millisecond
)

// A replicated system is one Raft group of three.
type replicated interface {
	// leader fails unless every member is up and has caught up.
	leader() (place int, term uint64, err error)
}

// sampleFailover measures from a SIGKILL of the leader to the acknowledgement of
// a write that began after it. The member is then restarted for the next round.
func sampleFailover(c *contender) (got figures, err error) {
	leader, term, err := c.awaitLeader(0)
	if err != nil {
		return nil, err
	}
	err = c.connected(func(s load.Store) error {
		earlier := c.newStamp()
		keys := []string{c.keys.Key(0), c.keys.Key(1), c.keys.Key(2)}
		time.Sleep(quietBeforeKill + rand.N(heartbeat))
		for _, key := range keys { // several, so that the client has used every connection
			if err := s.Put(context.Background(), key, earlier.Value(key)); err != nil {
				return err
			}
		}
		killed := time.Now()
		c.site.kill(leader)
		resumed, err := firstAcknowledgement(s, c.keys.Key(len(keys)), c.newStamp())
		got = figures{pause: milliseconds(resumed.Sub(killed))}
		if err != nil {
			return err
		}
		if err := c.site.restart(leader); err != nil {
			return err
		}
		if _, _, err := c.awaitLeader(term); err != nil {
			return err
		}
		return earlier.Verify(s, keys)
	})
	return got, err
}

// firstAcknowledgement starts writes at a steady pace, without waiting for the
// earlier ones. So the pause does not depend on a client's time-outs or back-off.
func firstAcknowledgement(s load.Store, key string, mark load.Stamp) (time.Time, error) {
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	acknowledged := make(chan time.Time, 1)
	for ticks := time.Tick(probeInterval); ; {
		writing.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			if s.Put(ctx, key, mark.Value(key)) == nil {
				select {
				case acknowledged <- time.Now():
				default:
				}
			}
		})
		select {
		case at := <-acknowledged:
			return at, nil
		case <-ctx.Done():
			return time.Now(), errors.New("no write was acknowledged after the leader was killed")
		case <-ticks:
		}
	}
}

func (c *contender) awaitLeader(afterTerm uint64) (leader int, term uint64, err error) {
	err = c.site.await("the group to be whole", func() error {
		if leader, term, err = c.system.(replicated).leader(); err == nil && term <= afterTerm {
			return errors.New("there has been no election")
		}
		return err
	})
	return leader, term, err
}
