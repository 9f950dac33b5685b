package resp

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/rpc"
)

// A job is a command that has been understood. It has a reply already, or gets
// one from the cluster.
type job struct {
	reply reply.Value
	run   func(context.Context, *client.ShardKvClient) (reply.Value, error)
	keys  []string
	slots int // how many of the window's it needs, if several; with all of them it runs alone
	meter *metrics.Meter
	// release, if set, is called when the job has its reply, even if it was never run.
	release func()

	verb  verb
	value string // of a plainSet
}

func answer(r reply.Value) job { return job{reply: r} }

// A call is a job in a pipeline.
type call struct {
	job
	version reply.Version
	began   time.Time
	cost    int           // in the account
	done    chan struct{} // nil unless another call waits for this one
	encoded []byte        // the reply, while it waits for the earlier replies
}

// A pipeline runs one connection's jobs at the same time, except that those with
// a key in common run in order. Replies always leave in order.
//
// Only the connection's reader calls start, launch and wait. It never waits for
// the cluster or for a write, so that it can go on reading.
type pipeline struct {
	kv       *client.ShardKvClient
	timeouts *timeouts
	workers  *workerPool
	memory   *account
	out      *outbox
	alive    context.Context
	cutOff   context.CancelCauseFunc
	slots    *semaphore.Weighted
	running  sync.WaitGroup
	gathered []batch // belongs to the reader

	mu     sync.Mutex
	queue  []*call          // those whose replies have not left, oldest first
	latest map[string]*call // for each key, the last unfinished call that has it
}

func (s *Server) newPipeline(alive context.Context, cutOff context.CancelCauseFunc, memory *account, to io.Writer) *pipeline {
	return &pipeline{
		kv:       s.kv,
		timeouts: &s.timeouts,
		workers:  &s.workers,
		memory:   memory,
		out:      &outbox{client: to, memory: memory},
		alive:    alive,
		cutOff:   cutOff,
		slots:    semaphore.NewWeighted(window),
		latest:   map[string]*call{},
	}
}

// start waits for room in the window, and starts j, by the next launch at the
// latest. Its request holds cost bytes of the account.
func (p *pipeline) start(j job, v reply.Version, cost int) error {
	j.slots = max(j.slots, 1)
	c := &call{job: j, version: v, began: time.Now(), cost: cost}
	if !p.slots.TryAcquire(int64(c.slots)) {
		p.launch()
		if err := p.slots.Acquire(p.alive, int64(c.slots)); err != nil {
			return err
		}
	}
	if c.run != nil {
		if err := p.memory.take(callOverhead); err != nil {
			c.keys = nil
			p.enqueue(c)
			p.fail(c, err)
			return nil
		}
		c.cost += callOverhead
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

// launch sends the batches, and the replies that needed no cluster. The reader
// must call it before it waits for anything.
func (p *pipeline) launch() {
	for _, b := range p.gathered {
		p.spawn(func() { p.runBatch(b) })
	}
	clear(p.gathered)
	p.gathered = p.gathered[:0]
	if p.out.needsSender() {
		p.spawn(func() {}) // spawn sends the replies after the work, of which there is none.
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
	p.workers.run(func() {
		defer p.running.Done()
		work()
		if err := p.out.send(); err != nil {
			p.cutOff(err)
		}
	})
}

// enqueue adds c to the queue. It returns a channel for each earlier call that
// has one of the same keys, and that c must therefore wait for.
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
	var r reply.Value
	err := p.alive.Err()
	if err == nil {
		r, err = c.run(ctx, p.kv)
	}
	if err != nil {
		p.fail(c, err)
	} else {
		p.finish(c, r)
	}
}

func (p *pipeline) fail(c *call, err error) {
	r, outcome := explain(err)
	p.send(c, r, outcome)
}

func (p *pipeline) finish(c *call, r reply.Value) {
	switch {
	case !r.IsError():
		p.send(c, r, metrics.OK)
	case strings.HasPrefix(r.Text, "NOAUTH "), strings.HasPrefix(r.Text, "WRONGPASS "):
		p.send(c, r, metrics.Denied)
	default:
		p.send(c, r, metrics.Invalid)
	}
}

// send records c's reply, and puts those whose turn has come in the outbox.
func (p *pipeline) send(c *call, r reply.Value, outcome metrics.Outcome) {
	c.meter.Record(outcome, c.began)
	encoded := r.AppendTo(nil, c.version)
	if c.release != nil {
		c.release()
	}
	p.memory.give(c.cost)
	if err := p.memory.take(len(encoded)); err != nil {
		// There is no room for the reply, and the connection must end. An error
		// reply could deny a write that was made. The call stays in the queue, so
		// that the client cannot mistake a later reply for this one.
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
	c.job = job{slots: c.slots} // The request's memory was given back above.
	c.encoded = encoded
	for len(p.queue) > 0 && p.queue[0].encoded != nil {
		first := p.queue[0]
		p.out.add(first.encoded)
		p.slots.Release(int64(first.slots))
		first.encoded = nil // Otherwise its batch could keep the reply alive after it has been sent.
		p.queue = slices.Delete(p.queue, 0, 1)
	}
}

// timeouts gives calls to the cluster their time limits.
type timeouts struct {
	life   context.Context
	timers rpc.SharedTimeout
}

// next returns a context that ends with the Server, or after callTimeout.
func (t *timeouts) next() context.Context {
	return t.timers.Next(t.life, callTimeout+timerSlack, timerSlack)
}
