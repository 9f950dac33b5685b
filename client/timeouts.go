package client

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	defaultTimeout = 10 * time.Second
	// A write is retried for far less time than servers keep its receipt.
	longestRetry = time.Minute
	// Calls that begin this close together may share a timer, which would
	// otherwise be a good part of the cost of each.
	timerSharing = 5 * time.Millisecond
)

// timeouts gives each call its time limit.
type timeouts struct{ latest atomic.Pointer[sharedTimer] }

type sharedTimer struct {
	context.Context
	began time.Time
	stop  context.CancelFunc // never called: it is another's timer too
}

func (t *timeouts) withDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, set := ctx.Deadline(); set {
		return ctx, func() {}
	}
	if ctx.Done() != nil {
		return context.WithTimeout(ctx, defaultTimeout)
	}
	timer := t.latest.Load()
	if timer == nil || time.Since(timer.began) > timerSharing {
		timer = &sharedTimer{began: time.Now()}
		timer.Context, timer.stop = context.WithTimeout(context.Background(), defaultTimeout)
		t.latest.Store(timer)
	}
	return timer.Context, func() {}
}

func (t *timeouts) withRetryLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) > longestRetry {
		return context.WithTimeout(ctx, longestRetry)
	}
	return t.withDefaultTimeout(ctx)
}
