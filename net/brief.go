package net

import (
	"context"
	"sync/atomic"
)

// A turn is the context of a request that the reader answers itself.
type turn struct {
	context.Context
	session *session
	over    atomic.Bool // the request has been answered, or the reading passed on
}

// Done is asked for only by a handler that may have to wait.
func (t *turn) Done() <-chan struct{} {
	if !t.over.Swap(true) {
		t.session.running.Go(t.session.readRequests)
	}
	return t.Context.Done()
}

// answerBrief reports whether this goroutine is still the reader.
func (n *session) answerBrief(c call) bool {
	t := &turn{Context: n.ctx, session: n}
	if c = n.answer(t, c); t.over.Swap(true) {
		n.replies <- c
		return false
	}
	if c.reply.size > bufferBytes {
		n.replies <- c // The reading need not wait until this has been sent.
		return true
	}
	select {
	case n.pen <- struct{}{}:
		n.writeReply(c)
		n.unflushed = true
		<-n.pen
	default:
		n.replies <- c
	}
	return true
}

// flushBrief sends the reader's replies once it has run out of requests, so all
// that came in one system call go out in one.
func (n *session) flushBrief() error {
	if !n.unflushed {
		return nil
	}
	n.unflushed = false
	select {
	case n.pen <- struct{}{}:
		defer func() { <-n.pen }()
		return n.out.Flush()
	default:
		return nil // The writer has the pen, and always ends with a flush.
	}
}
