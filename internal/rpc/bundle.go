package rpc

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/net"
)

const (
	bundleCalls = 128     // at most, in one bundle
	bundleBytes = 1 << 10 // a Put of more goes alone
	// Until this many calls are on their way, none waits for another.
	crowdedCalls = 2
	// bundleWait is how far behind the one ahead a bundle leaves at the latest. It
	// is all that a distant server, or a call that waits there, costs the others.
	bundleWait = 5 * time.Millisecond
)

var errBundleFailed = errors.New("the message that carried it went unanswered")

// A bundler makes one message of the Gets, or the Puts, that come while others
// are on their way. A message costs a server far more than a key does, and a
// durable one has an entry to log for each.
//
// If a bundle fails, each of its calls is sent again alone, except a Put that may
// have been applied: its caller must hear of that before it retries.
type bundler struct {
	mu       sync.Mutex
	last     *bundle // nil once it has landed
	flying   int     // calls that have departed, and not landed
	answered int     // the calls of the bundle that landed last
}

// A bundle is sent by its first caller, within that caller's time.
type bundle struct {
	config   uint64
	calls    []protocol.Message
	departed time.Time       // zero while calls may board
	ahead    *bundle         // to wait for, if any
	limit    <-chan struct{} // the sender's ctx.Done

	landed  chan struct{} // closed once these are set
	results []protocol.Result
	err     error
}

// bundlers are those of one connection.
type bundlers struct{ gets, puts bundler }

func (b *bundlers) call(ctx context.Context, conn *net.Conn, request protocol.Message) (protocol.Message, error) {
	switch r := request.(type) {
	case *protocol.Read:
		if len(r.Keys) == 1 && !r.Split && !r.Bare && !r.Bulk {
			return b.gets.call(ctx, conn, r, r.Config)
		}
	case *protocol.Write:
		plain := r.Op == protocol.Put && r.Condition == nil && !r.WantOld && !r.Split
		if plain && len(r.Keys) == 1 && len(r.Values) == 1 && len(r.Keys[0])+len(r.Values[0]) <= bundleBytes {
			return b.puts.call(ctx, conn, r, r.Config)
		}
	}
	return exchange(ctx, conn, request)
}

func (b *bundler) call(ctx context.Context, conn *net.Conn, request protocol.Message, config uint64) (protocol.Message, error) {
	if ctx.Err() != nil {
		return exchange(ctx, conn, request) // It must certainly not be sent.
	}
	mine, place := b.board(request, config, ctx.Done())
	if place > 0 {
		if !mine.await(ctx) {
			return nil, ctx.Err()
		}
		return mine.answer(ctx, conn, place)
	}
	if mine.departed.IsZero() {
		mine.gather()
		b.depart(mine)
	}
	if len(mine.calls) == 1 {
		defer b.land(mine)
		return exchange(ctx, conn, request)
	}
	mine.send(ctx, conn)
	b.land(mine)
	return mine.answer(ctx, conn, 0)
}

// board adds request to the bundle that is waiting, or else begins one. That
// departs at once, unless the connection is crowded.
func (b *bundler) board(request protocol.Message, config uint64, limit <-chan struct{}) (mine *bundle, place int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.last
	waiting := last != nil && last.departed.IsZero()
	if waiting && last.config == config && len(last.calls) < bundleCalls {
		last.calls = append(last.calls, request)
		return last, len(last.calls) - 1
	}
	b.last = &bundle{config: config, calls: []protocol.Message{request}, limit: limit, landed: make(chan struct{})}
	if b.flying < crowdedCalls && b.answered <= crowdedCalls {
		b.last.departed, b.flying = time.Now(), b.flying+1
	} else if !waiting {
		b.last.ahead = last
	}
	return b.last, 0
}

func (b *bundler) depart(mine *bundle) {
	b.mu.Lock()
	defer b.mu.Unlock()
	mine.departed, b.flying = time.Now(), b.flying+len(mine.calls)
}

func (b *bundler) land(mine *bundle) {
	b.mu.Lock()
	b.answered = len(mine.calls)
	if b.flying -= len(mine.calls); b.last == mine {
		b.last = nil
	}
	b.mu.Unlock()
	close(mine.landed)
}

// gather lets other calls board until the bundle ahead has landed, but not for long.
func (b *bundle) gather() {
	if ahead := b.ahead; ahead != nil {
		b.ahead = nil
		timer := time.NewTimer(bundleWait - time.Since(ahead.departed))
		defer timer.Stop()
		select {
		case <-ahead.landed:
		case <-timer.C:
		}
	}
	runtime.Gosched() // Those who have just been answered may be about to call again.
}

// await reports whether b landed before ctx ended.
func (b *bundle) await(ctx context.Context) bool {
	if ctx.Done() == b.limit {
		<-b.landed // The sender gives up when we would, and a select costs far more.
		return true
	}
	select {
	case <-b.landed:
		return true
	case <-ctx.Done():
		return false
	}
}

func (b *bundle) send(ctx context.Context, conn *net.Conn) {
	reply, err := protocol.Expect[*protocol.Results](exchange(ctx, conn, protocol.Batch(b.calls)))
	if b.err = err; err == nil {
		if b.results = reply.Results; len(b.results) != len(b.calls) {
			b.err = errBundleFailed
		}
	}
}

// answer returns what became of one call of a bundle that has landed.
func (b *bundle) answer(ctx context.Context, conn *net.Conn, place int) (protocol.Message, error) {
	_, isWrite := b.calls[place].(*protocol.Write)
	switch {
	case b.err == nil:
		own := b.results[place : place+1 : place+1]
		own[0].Value = strings.Clone(own[0].Value) // or it would keep the others alive
		return &protocol.Results{Results: own}, nil
	case !isWrite || !MayHaveApplied(b.err):
		return exchange(ctx, conn, b.calls[place]) // The fault may be another's.
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(b.err, context.Canceled) || errors.Is(b.err, context.DeadlineExceeded):
		return nil, errBundleFailed // The time that ran out was the sender's.
	}
	return nil, b.err
}
