package rpc

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"shardkv/internal/protocol"
	"shardkv/net"
)

const (
	firstPause   = 2 * time.Millisecond
	longestPause = 100 * time.Millisecond
)

// Retry calls attempt until it succeeds, isFinal accepts its error, or ctx ends.
// The pauses between attempts grow, so that a struggling peer is not flooded.
//
// When ctx ends, Retry returns the last error from before that moment. An error
// such as "connection refused" tells a person more than "deadline exceeded".
func Retry(ctx context.Context, isFinal func(error) bool, attempt func() error) error {
	var cause error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		if err == nil || isFinal(err) {
			return err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		// The pause is partly random, so that many callers do not retry in step.
		if Sleep(ctx, pause/2+rand.N(pause/2)) != nil {
			return cause
		}
	}
}

// NeverFinal makes Retry go on until its context ends.
func NeverFinal(error) bool { return false }

// Sleep waits for d, and fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Permanent reports whether a call that failed with err would fail again.
func Permanent(err error) bool {
	return protocol.Refused(err, protocol.Invalid) || protocol.Refused(err, protocol.ReadOnly) ||
		errors.Is(err, ErrClosed) || IsUntrusted(err)
}

// An UntrustedError is how a net.Network says that one side of a connection does
// not accept the other. Its text says what to do.
type UntrustedError interface {
	error
	Untrusted()
}

// IsUntrusted reports whether err wraps an UntrustedError.
func IsUntrusted(err error) bool {
	_, untrusted := errors.AsType[UntrustedError](err)
	return untrusted
}

// MayHaveApplied reports whether a call that failed with err could still have
// had its effect.
func MayHaveApplied(err error) bool {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal.Code == protocol.Uncertain
	}
	return !errors.Is(err, net.ErrNotSent)
}

// Reason returns the part of a failed call's error that a person needs.
func Reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return strings.TrimPrefix(err.Error(), net.ErrNotSent.Error()+": ")
}
