// Package batch makes one message of the Gets, or the Puts, that a client's
// callers make while others are in flight. A message costs a server far more
// than a key does, and a durable server has an entry to log for each.
//
// If a batch fails, each of its calls is sent again alone. The exception is a Put
// that may have been applied: its caller must hear of that before it retries.
package batch

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	maxCalls    = 128     // in one batch
	maxPutBytes = 1 << 10 // A larger Put goes alone.
	// Until this many calls are in flight, none waits for another.
	busyCalls = 2
	// A batch waits at most this long for the one before it. That is all that
	// a distant server, or a call that waits there, costs the other calls.
	maxDelay = 5 * time.Millisecond
	// It is then sent once it has not grown in this many turns of the scheduler. In a
	// busy program a turn is long, so no further one begins after longestLull.
	lullTurns   = 3
	longestLull = 200 * time.Microsecond
)

var errUnanswered = errors.New("the message that carried it went unanswered")

// Calls is the rpc.Middleware that batches the calls on one connection.
func Calls(send rpc.Handler) rpc.Handler {
	gets, puts := &batcher{send: send}, &batcher{send: send}
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch r := request.(type) {
		case *protocol.Read:
			if len(r.Keys) == 1 && !r.Split && !r.Bare && !r.Bulk {
				return gets.call(ctx, r, r.Config)
			}
		case *protocol.Write:
			plain := r.Op == protocol.Put && r.Condition == nil && !r.WantOld && !r.Split && r.Lifetime|r.Deadline == 0 && !r.KeepsValue && len(r.Edit) == 0
			if plain && len(r.Keys) == 1 && len(r.Values) == 1 && len(r.Keys[0])+len(r.Values[0]) <= maxPutBytes {
				return puts.call(ctx, r, r.Config)
			}
		}
		return send(ctx, request)
	}
}

type batcher struct {
	send rpc.Handler

	mu       sync.Mutex
	last     *batch // nil once it has been answered
	inFlight int    // calls that have been sent, and not answered
	lastSize int    // the calls of the batch that was answered last
}

// A batch is sent by its first caller, within that caller's time.
type batch struct {
	config     uint64
	calls      []protocol.Message
	sentAt     time.Time       // zero while more calls may be added
	previous   *batch          // to wait for, if any
	senderDone <-chan struct{} // the first caller's ctx.Done

	answered chan struct{} // closed once these are set
	results  []protocol.Result
	err      error
}

func (b *batcher) call(ctx context.Context, request protocol.Message, config uint64) (protocol.Message, error) {
	if ctx.Err() != nil {
		return b.send(ctx, request) // This fails it in a way that says that it was not sent.
	}
	mine, index := b.add(request, config, ctx.Done())
	if index > 0 {
		if !mine.await(ctx) {
			return nil, ctx.Err()
		}
		return b.answer(ctx, mine, index)
	}

	if mine.sentAt.IsZero() {
		mine.awaitPrevious()
		b.awaitLull(mine)
		b.seal(mine)
	}
	if len(mine.calls) == 1 {
		defer b.finish(mine)
		return b.send(ctx, request)
	}
	mine.results, mine.err = b.sendAll(ctx, mine.calls)
	b.finish(mine)
	return b.answer(ctx, mine, 0)
}

// add puts request in the batch that is open, or else begins one. A new batch is
// sealed at once, unless the connection is busy.
func (b *batcher) add(request protocol.Message, config uint64, done <-chan struct{}) (mine *batch, index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.last
	open := last != nil && last.sentAt.IsZero()
	if open && last.config == config && len(last.calls) < maxCalls {
		last.calls = append(last.calls, request)
		return last, len(last.calls) - 1
	}
	mine = &batch{config: config, calls: []protocol.Message{request}, senderDone: done, answered: make(chan struct{})}
	b.last = mine
	if b.inFlight < busyCalls && b.lastSize <= busyCalls {
		mine.sentAt = time.Now()
		b.inFlight++
	} else if !open {
		mine.previous = last
	}
	return mine, 0
}

// seal keeps any more calls out of a batch.
func (b *batcher) seal(mine *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	mine.sentAt = time.Now()
	b.inFlight += len(mine.calls)
}

func (b *batcher) finish(mine *batch) {
	b.mu.Lock()
	b.lastSize = len(mine.calls)
	b.inFlight -= len(mine.calls)
	if b.last == mine {
		b.last = nil
	}
	b.mu.Unlock()
	close(mine.answered)
}

// awaitPrevious lets other calls in until the previous batch is answered, but not for long.
func (b *batch) awaitPrevious() {
	if previous := b.previous; previous != nil {
		b.previous = nil
		timer := time.NewTimer(maxDelay - time.Since(previous.sentAt))
		defer timer.Stop()
		select {
		case <-previous.answered:
		case <-timer.C:
		}
	}
}

// awaitLull lets other goroutines run while calls keep joining the batch. The callers
// that have just been answered may be about to call again.
func (b *batcher) awaitLull(mine *batch) {
	began, size := time.Now(), b.sizeOf(mine)
	for idleTurns := 0; idleTurns < lullTurns && time.Since(began) < longestLull; {
		runtime.Gosched()
		idleTurns++
		if grown := b.sizeOf(mine); grown > size {
			size, idleTurns = grown, 0
		}
	}
}

func (b *batcher) sizeOf(open *batch) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(open.calls)
}

// await reports whether b was answered before ctx ended.
func (b *batch) await(ctx context.Context) bool {
	if ctx.Done() == b.senderDone {
		<-b.answered // The sender gives up when we would, and a select costs far more.
		return true
	}
	select {
	case <-b.answered:
		return true
	case <-ctx.Done():
		return false
	}
}

func (b *batcher) sendAll(ctx context.Context, calls []protocol.Message) ([]protocol.Result, error) {
	reply, err := protocol.Expect[*protocol.Results](b.send(ctx, protocol.Batch(calls)))
	if err != nil {
		return nil, err
	}
	if len(reply.Results) != len(calls) {
		return nil, errUnanswered
	}
	return reply.Results, nil
}

// answer returns what became of one call of a batch that has been answered.
func (b *batcher) answer(ctx context.Context, mine *batch, index int) (protocol.Message, error) {
	_, isWrite := mine.calls[index].(*protocol.Write)
	switch {
	case mine.err == nil:
		own := mine.results[index : index+1 : index+1]
		own[0].Value = strings.Clone(own[0].Value) // Otherwise it would keep the other values in memory.
		return &protocol.Results{Results: own}, nil
	case !isWrite || !rpc.MayHaveApplied(mine.err):
		return b.send(ctx, mine.calls[index]) // The fault may be another call's.
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(mine.err, context.Canceled) || errors.Is(mine.err, context.DeadlineExceeded):
		return nil, errUnanswered // The time that ran out was the sender's.
	}
	return nil, mine.err
}
