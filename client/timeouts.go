package client

import (
	"context"
	"time"

	"shardkv/internal/rpc"
)

const (
	defaultTimeout = 10 * time.Second
	// A write is retried for far less time than servers keep its receipt.
	longestRetry = time.Minute
	// Calls that begin this close together may share a timer.
	timerSharing = 5 * time.Millisecond
)

// timeouts gives each call its time limit.
type timeouts struct{ timers rpc.SharedTimeout }

func (t *timeouts) withDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, set := ctx.Deadline(); set {
		return ctx, func() {}
	}
	if ctx.Done() != nil {
		return context.WithTimeout(ctx, defaultTimeout)
	}
	return t.timers.Next(context.Background(), defaultTimeout, timerSharing), func() {}
}

func (t *timeouts) withRetryLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) > longestRetry {
		return context.WithTimeout(ctx, longestRetry)
	}
	return t.withDefaultTimeout(ctx)
}
