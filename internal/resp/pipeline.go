package resp

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
	"shardkv/internal/metrics"
)

// A job is a command that has been understood. It has a reply already, or gets
// one from the cluster.
type job struct {
	reply  reply
	run    func(context.Context, *client.ShardKvClient) (reply, error)
	keys   []string
	places int // of the window, if more than one; a job that takes them all runs alone
	meter  *metrics.Meter
}

func answer(r reply) job { return job{reply: r} }

// A call is a job in a pipeline.
type call struct {
	job
	version version
	began   time.Time
	cost    int           // in the budget
	done    chan struct{} // nil if no call can have to wait for this one
	encoded []byte        // nil until it has finished
}

// A pipeline runs one connection's jobs at the same time, except that those with
// a key in common run in order. Replies always leave in order.
type pipeline struct {
	kv      *client.ShardKvClient
	memory  *budget
	out     *outbox
	cutOff  context.CancelCauseFunc
	places  *semaphore.Weighted
	running sync.WaitGroup

	mu     sync.Mutex
	queue  []*call          // those whose replies have not left, oldest first
	latest map[string]*call // for each key, the last unfinished call that has it
}

func newPipeline(kv *client.ShardKvClient, memory *budget, out *outbox, cutOff context.CancelCauseFunc) *pipeline {
	return &pipeline{kv: kv, memory: memory, out: out, cutOff: cutOff, places: semaphore.NewWeighted(window), latest: map[string]*call{}}
}

// start waits for room in the window, and starts j. Its request holds cost
// bytes of the budget.
func (p *pipeline) start(ctx context.Context, j job, v version, cost int) error {
	began := time.Now()
	j.places = max(j.places, 1)
	if err := p.places.Acquire(ctx, int64(j.places)); err != nil {
		return err
	}
	c := &call{job: j, version: v, began: began, cost: cost}
	if c.run != nil {
		if err := p.memory.take(callOverhead); err != nil {
			c.reply, c.run, c.keys = explain(err), nil, nil
		}
	}
	if c.run == nil {
		p.enqueue(c)
		p.finish(c, c.reply)
		return nil
	}
	c.cost, c.done = cost+callOverhead, make(chan struct{})
	earlier := p.enqueue(c)
	p.running.Go(func() {
		defer close(c.done)
		for _, done := range earlier {
			<-done
		}
		p.finish(c, p.execute(ctx, c))
	})
	return nil
}

// wait returns when every reply is in the outbox.
func (p *pipeline) wait() { p.running.Wait() }

// enqueue returns what c must wait for.
func (p *pipeline) enqueue(c *call) (earlier []chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, c)
	for _, key := range c.keys {
		if last := p.latest[key]; last != nil && last != c {
			earlier = append(earlier, last.done)
		}
		p.latest[key] = c
	}
	return earlier
}

func (p *pipeline) execute(ctx context.Context, c *call) reply {
	if err := ctx.Err(); err != nil {
		return explain(err)
	}
	r, err := c.run(ctx, p.kv)
	if err != nil {
		return explain(err)
	}
	return r
}

// finish records c's reply, and sends every reply whose turn has come.
func (p *pipeline) finish(c *call, r reply) {
	c.meter.Record(r.outcome, c.began)
	encoded := r.appendTo(nil, c.version)
	p.memory.give(c.cost)
	if err := p.memory.take(len(encoded)); err != nil {
		// An error in its place would deny a write that was made. c stays at its
		// place in the queue, so no later reply is taken for this one.
		p.cutOff(err)
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range c.keys {
		if p.latest[key] == c {
			delete(p.latest, key)
		}
	}
	c.job, c.encoded = job{places: c.places}, encoded
	for len(p.queue) > 0 && p.queue[0].encoded != nil {
		p.out.add(p.queue[0].encoded)
		p.places.Release(int64(p.queue[0].places))
		p.queue[0] = nil
		p.queue = p.queue[1:]
	}
}
