package rpc

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/security/mtls"
)

const (
	firstPause   = 2 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// A Backoff spaces out retries. The zero Backoff is ready to use.
type Backoff struct{ pause time.Duration }

// Wait pauses, each time about twice as long, and fails if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	select {
	case <-time.After(b.pause/2 + rand.N(b.pause/2)):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Retries paces the attempts to reach one peer, and remembers why they fail.
type Retries struct {
	Backoff
	Cause error
}

// Hopeless notes a failed attempt, and reports whether another would be in vain.
func (r *Retries) Hopeless(ctx context.Context, err error) bool {
	if ctx.Err() == nil || r.Cause == nil {
		r.Cause = err // Running out of time says less than what came before.
	}
	return ctx.Err() != nil || errors.Is(err, ErrClosed) || mtls.Distrusted(err) || protocol.Refused(err, protocol.ReadOnly)
}
