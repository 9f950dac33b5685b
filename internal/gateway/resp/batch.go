package resp

// The client merges concurrent Gets and Puts too, but each of those needs a
// goroutine that waits for it. Here the reader sees a whole pipeline at once, and
// one goroutine sends it. Without this file, redis-benchmark with 64 connections
// and pipelines of 16 costs the router 1.8 times as much CPU for each request.

import (
	"context"
	"errors"
	"time"

	"shardkv/client"
	"shardkv/internal/gateway/reply"
)

// A verb marks the jobs that can share a message to their server.
type verb byte

const (
	unbatched verb = iota
	plainGet
	plainSet
)

// A batch is calls that arrived together, and go to the cluster as one. They have
// the same verb, and each has a key that no earlier call is using. They also have
// the same server, so no call waits for a slow server that it does not need.
type batch struct {
	verb   verb
	server string
	calls  []*call
}

// gather reports whether c has joined a batch, which waits for launch.
func (p *pipeline) gather(c *call) bool {
	if c.verb == unbatched {
		return false
	}
	server := p.kv.Locate(c.keys[0])
	if server == "" {
		return false
	}
	for i := range p.gathered {
		if b := &p.gathered[i]; b.verb == c.verb && b.server == server {
			b.calls = append(b.calls, c)
			return true
		}
	}
	p.gathered = append(p.gathered, batch{c.verb, server, append(make([]*call, 0, window/4), c)})
	return true
}

func (p *pipeline) runBatch(b batch) {
	ctx := p.timeouts.next()
	if len(b.calls) == 1 {
		p.run(ctx, b.calls[0])
		return
	}
	items, err := b.send(ctx, p.kv)
	for i, c := range b.calls {
		switch {
		case err == nil && b.verb == plainGet:
			p.finish(c, valueOf(items[i]))
		case err == nil:
			p.finish(c, reply.OK())
		case errors.Is(err, client.ErrUnknownOutcome):
			p.fail(c, err)
		default: // Nothing has changed, and the fault may be another key's, or the batch's size.
			p.spawn(func() { p.runAgain(ctx, c) })
		}
	}
}

// runAgain gives c the time that its batch has left, and enough for one attempt.
func (p *pipeline) runAgain(batch context.Context, c *call) {
	deadline, _ := batch.Deadline()
	ctx, cancel := context.WithTimeout(p.alive, max(time.Until(deadline), lastTryTimeout))
	defer cancel()
	p.run(ctx, c)
}

func (b batch) send(ctx context.Context, kv *client.ShardKvClient) ([]client.Item, error) {
	keys, values := make([]string, 0, window), make([]string, 0, window)
	for _, c := range b.calls {
		keys = append(keys, c.keys[0])
		values = append(values, c.value)
	}
	if b.verb == plainGet {
		return kv.GetItems(ctx, keys)
	}
	return nil, kv.MultiPut(ctx, keys, values)
}
