package resp

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
)

// A job is a command that has been understood. It has a reply already, or gets
// one from the cluster.
type job struct {
	reply  reply
	run    func(context.Context, *client.ShardKvClient) (reply, error)
	keys   []string
	places int // of the window, if more than one; a job that takes them all runs alone
	meter  *metrics.Meter

	verb  verb
	value string // of a plainSet
}

func answer(r reply) job { return job{reply: r} }

// A call is a job in a pipeline.
type call struct {
	job
	version version
	began   time.Time
	cost    int           // in the account
	done    chan struct{} // nil unless another call waits for this one
	encoded []byte        // set from its finish until its turn
}

// A pipeline runs one connection's jobs at the same time, except that those with
// a key in common run in order. Replies always leave in order.
//
// Only the connection's reader calls start, launch and wait. It never waits for
// the cluster or for a write, so that it can go on reading.
type pipeline struct {
	kv       *client.ShardKvClient
	timeouts *timeouts
	crew     *crew
	memory   *account
	out      *outbox
	alive    context.Context
	cutOff   context.CancelCauseFunc
	places   *semaphore.Weighted
	running  sync.WaitGroup
	gathered []batch // the reader's own

	mu     sync.Mutex
	queue  []*call          // those whose replies have not left, oldest first
	latest map[string]*call // for each key, the last unfinished call that has it
}

func (s *Server) newPipeline(alive context.Context, cutOff context.CancelCauseFunc, memory *account, to io.Writer) *pipeline {
	return &pipeline{
		kv: s.kv, timeouts: &s.timeouts, crew: &s.crew, memory: memory, out: &outbox{client: to, memory: memory},
		alive: alive, cutOff: cutOff, places: semaphore.NewWeighted(window), latest: map[string]*call{},
	}
}

// start waits for room in the window, and starts j, by the next launch at the
// latest. Its request holds cost bytes of the account.
func (p *pipeline) start(j job, v version, cost int) error {
	j.places = max(j.places, 1)
	c := &call{job: j, version: v, began: time.Now(), cost: cost}
	if !p.places.TryAcquire(int64(c.places)) {
		p.launch()
		if err := p.places.Acquire(p.alive, int64(c.places)); err != nil {
			return err
		}
	}
	if c.run != nil {
		if err := p.memory.take(callOverhead); err != nil {
			c.reply, c.run, c.keys = explain(err), nil, nil
		} else {
			c.cost += callOverhead
		}
	}
	switch earlier := p.enqueue(c); {
	case c.run == nil:
		p.finish(c, c.reply)
	case len(earlier) > 0 || !p.gather(c):
		p.spawn(func() {
			for _, done := range earlier {
				<-done
			}
			p.run(p.timeouts.next(), c)
		})
	}
	return nil
}

// launch sets off the batches, and the replies that needed no cluster. The reader
// must call it before it waits for anything.
func (p *pipeline) launch() {
	for _, b := range p.gathered {
		p.spawn(func() { p.runBatch(b) })
	}
	clear(p.gathered)
	p.gathered = p.gathered[:0]
	if p.out.needsSender() {
		p.spawn(func() {})
	}
}

// wait returns when every reply has been sent, or never will be.
func (p *pipeline) wait() {
	p.launch()
	p.running.Wait()
}

// spawn has another goroutine do work, and then send the replies that are due.
func (p *pipeline) spawn(work func()) {
	p.running.Add(1)
	p.crew.run(func() {
		defer p.running.Done()
		work()
		if err := p.out.send(); err != nil {
			p.cutOff(err)
		}
	})
}

// enqueue returns what c must wait for.
func (p *pipeline) enqueue(c *call) (earlier []chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, c)
	for _, key := range c.keys {
		if last := p.latest[key]; last != nil && last != c {
			if last.done == nil {
				last.done = make(chan struct{})
			}
			earlier = append(earlier, last.done)
		}
		p.latest[key] = c
	}
	return earlier
}

func (p *pipeline) run(ctx context.Context, c *call) {
	r, err := reply{}, p.alive.Err()
	if err == nil {
		r, err = c.run(ctx, p.kv)
	}
	if err != nil {
		r = explain(err)
	}
	p.finish(c, r)
}

// finish records c's reply, and puts those whose turn has come in the outbox.
func (p *pipeline) finish(c *call, r reply) {
	c.meter.Record(r.outcome, c.began)
	encoded := r.appendTo(nil, c.version)
	p.memory.give(c.cost)
	if err := p.memory.take(len(encoded)); err != nil {
		// An error in its place would deny a write that was made. c stays at its
		// place in the queue, so no later reply is taken for this one.
		p.cutOff(err)
		encoded = nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range c.keys {
		if p.latest[key] == c {
			delete(p.latest, key)
		}
	}
	if c.done != nil {
		close(c.done)
	}
	c.job, c.encoded = job{places: c.places}, encoded
	for len(p.queue) > 0 && p.queue[0].encoded != nil {
		first := p.queue[0]
		p.out.add(first.encoded)
		p.places.Release(int64(first.places))
		first.encoded = nil // Its batch may outlast the reply's place in the account.
		p.queue = slices.Delete(p.queue, 0, 1)
	}
}
