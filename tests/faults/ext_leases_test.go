package faults

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"shardkv/client"
)

// The workload of expiry.

// A wall clock is wrong by this much at most, except for a while after a wild step.
const largestSkew = 200 * time.Millisecond

func someSkew(random *rand.Rand) time.Duration { return upTo(random, 2*largestSkew) - largestSkew }

func skewedClocks(seed uint64) func(host string) time.Duration {
	return func(host string) time.Duration {
		return someSkew(rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(host))))))
	}
}

// leases gives each new key a lifetime, and watches it until after it has gone.
type leases struct {
	world   *world
	clients []*client.ShardKvClient
	began   time.Time
	made    atomic.Int64
}

func (l *leases) prepare(w *world) {
	l.world, l.clients, l.began = w, []*client.ShardKvClient{w.dial("x"), w.dial("y")}, time.Now()
}

func (l *leases) start(n *nemesis, newRandom func() *rand.Rand) {
	for range 4 {
		n.repeat(newRandom(), 200*time.Millisecond, l.watchOne)
	}
	n.repeat(newRandom(), time.Second, n.stepClock)
}

// check finds that every key has gone, whether or not it was read.
func (l *leases) check(w *world) {
	for _, host := range w.hosts() {
		if w.machine(host).server != nil {
			for key, value := range w.keysOn(host) {
				w.expect(value != "leased", "%q has outlived its deadline on %s", key, host)
			}
		}
	}
}

// stepClock sets the clock of a running server, a little or wildly.
func (n *nemesis) stepClock(random *rand.Rand) {
	w := n.world
	host := pick(random, w.hosts(n.servers...))
	ahead := pick(random, []time.Duration{someSkew(random), time.Hour, -time.Hour})
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.down[host] { // A server believes the clock that it starts with.
		w.net.SetClock(host, ahead)
		w.journal.Note("faults", "clock-stepped", fmt.Sprintf("the clock of %s is now %v ahead", host, ahead))
	}
}

// clocksDiffer is the most by which two servers' times can differ now. Each follows
// a wild wall clock by one part in 200, from a start that was at most two seconds before ours.
func (l *leases) clocksDiffer() time.Duration {
	return 2 * (largestSkew + (time.Since(l.began)+2*time.Second)/200)
}

func (l *leases) watchOne(random *rand.Rand) {
	w := l.world
	key := fmt.Sprint(pick(random, bounds), "-lease", l.made.Add(1))
	someLifetime := func() time.Duration { return 100*time.Millisecond + upTo(random, 1500*time.Millisecond) }

	// The deadline was set at some instant during the call, so it is between these two.
	lifetime := someLifetime()
	earliest := time.Now().Add(lifetime)
	if err := l.put(w.callContext(random), key, lifetime, random); err != nil {
		w.mayFail(err)
		return
	}
	latest := time.Now().Add(lifetime)

	for timesGone := 0; timesGone < 3; time.Sleep(upTo(random, 300*time.Millisecond)) {
		ctx, c, asked := w.callContext(random), pick(random, l.clients), time.Now()
		var err error
		switch n := random.IntN(10); {
		case n == 0:
			lifetime = someLifetime()
			if err = c.Expire(ctx, key, lifetime); errors.Is(err, client.ErrUnknownOutcome) {
				return // Either deadline may be the one.
			} else if err == nil {
				earliest, latest = asked.Add(lifetime), time.Now().Add(lifetime)
			}
		case n < 3:
			var page client.Page
			page, err = c.ScanPage(ctx, client.PageRequest{Range: client.Range{From: key, To: key + "!"}})
			if err == nil && len(page.Entries) == 0 {
				if page.Next != "" {
					continue
				}
				err = client.ErrNotFound
			}
		default:
			if _, err = c.Get(ctx, key); err == nil {
				w.expect(asked.Sub(latest) <= l.clocksDiffer(), "%q has outlived its deadline by %v", key, asked.Sub(latest))
			}
		}
		switch {
		case err == nil:
			if !w.expect(timesGone == 0, "%q has come back", key) || time.Since(latest) > time.Minute {
				return
			}
		case errors.Is(err, client.ErrNotFound):
			w.expect(time.Until(earliest) <= l.clocksDiffer(), "%q has gone %v early", key, time.Until(earliest))
			w.journal.Note("callers", "seen-expired", key+" is gone")
			timesGone++
		default:
			w.mayFail(err)
		}
	}
}

func (l *leases) put(ctx context.Context, key string, lifetime time.Duration, random *rand.Rand) error {
	c := pick(random, l.clients)
	if random.IntN(3) > 0 {
		return c.PutFor(ctx, key, "leased", lifetime)
	}
	unread := fmt.Sprint(pick(random, bounds), "-unread", l.made.Add(1))
	return l.world.transact(ctx, c, func(tx *client.Tx) error {
		tx.PutFor(key, "leased", lifetime)
		tx.PutFor(unread, "leased", lifetime)
		return nil
	})
}
