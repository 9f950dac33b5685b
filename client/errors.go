package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// The kinds of failure, as package common describes them. Test with errors.Is.
var (
	ErrNotFound        = common.ErrNotFound
	ErrNoOwner         = common.ErrNoOwner
	ErrWrongServer     = common.ErrWrongServer
	ErrUnavailable     = common.ErrUnavailable
	ErrUnknownOutcome  = common.ErrUnknownOutcome
	ErrConditionFailed = common.ErrConditionFailed
	ErrNotInteger      = common.ErrNotInteger
	ErrOverflow        = common.ErrOverflow
	ErrFull            = common.ErrFull
	ErrInvalid         = common.ErrInvalid
)

// explain makes sure that a failure never claims more than is known.
func explain(err error, mayHaveApplied bool) error {
	if !mayHaveApplied {
		return err
	}
	unknown := &failure{kind: ErrUnknownOutcome, text: "the change may have been made, wholly or in part, so look before you repeat it: " + err.Error()}
	if cause, ok := errors.AsType[*failure](err); ok {
		unknown.interrupted = cause.interrupted
	}
	return unknown
}

// A failure reads as its own sentence, and is of one kind.
type failure struct {
	kind        error
	text        string
	interrupted error // the context's error, if that ended the call
}

func (f *failure) Error() string { return f.text }
func (f *failure) Is(target error) bool {
	return target == f.kind || f.interrupted != nil && target == f.interrupted
}

// retry repeats a call to peer until it is answered, or asking again is pointless.
// An error that isAnswer accepts is returned as it is.
func retry(ctx context.Context, peer string, isAnswer func(error) bool, call func() error) error {
	err := rpc.Retry(ctx, func(err error) bool { return isAnswer(err) || rpc.Permanent(err) }, call)
	if err == nil || isAnswer(err) || isInvalid(err) {
		return err
	}
	return unavailable(ctx, peer, err)
}

func isInvalid(err error) bool { return protocol.Refused(err, protocol.Invalid) }

func unavailable(ctx context.Context, peer string, cause error) error {
	if errors.Is(cause, rpc.ErrClosed) {
		return &failure{kind: ErrUnavailable, text: rpc.ErrClosed.Error()}
	}
	if untrusted, ok := errors.AsType[rpc.UntrustedError](cause); ok {
		return fmt.Errorf("%w: %w", &failure{kind: ErrUnavailable, text: "cannot connect to " + peer}, untrusted)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return &failure{ErrUnavailable, "the call was cancelled before " + peer + " answered", ctx.Err()}
	}
	if protocol.Refused(cause, protocol.WrongCluster) {
		return &failure{ErrUnavailable, fmt.Sprintf("%s is unavailable (%s); start the right program there", peer, cause), ctx.Err()}
	}
	if errors.Is(cause, ErrFull) {
		return &failure{kind: ErrFull, text: cause.Error()}
	}
	if protocol.Refused(cause, protocol.ReadOnly) {
		// The peer is running, and its refusal says what to do.
		return &failure{ErrUnavailable, fmt.Sprintf("%s is unavailable (%s)", peer, cause), ctx.Err()}
	}
	if protocol.Refused(cause, protocol.Busy) && strings.Contains(cause.Error(), protocol.KeyIsLocked) {
		return &failure{ErrUnavailable, fmt.Sprintf("time ran out at %s, where %s; try again", peer, rpc.Reason(cause)), ctx.Err()}
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errors.New("no answer in time")
	}
	return &failure{ErrUnavailable, fmt.Sprintf("%s is unavailable (%s); check that it is running, and try again", peer, rpc.Reason(cause)), ctx.Err()}
}

func notFound(key string) error { return fmt.Errorf("%w: %.80q", ErrNotFound, key) }

func (r *routes) noOwner(key string) error {
	var advice string
	switch first := keyspace.Position(key[:1]); {
	case r.config.Placement == keyspace.ByHash:
		advice = "start a server"
	case r.config.Joined == 0 || len(r.config.Groups) == 0:
		advice = "start a server, and give it a range with move or balance"
	case strings.Contains("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", first):
		advice = fmt.Sprintf("assign its range, for example: move %s %s %s", r.config.Groups[0].Name, first, first)
	default:
		advice = "assign every range, for example with: balance"
	}
	return &failure{kind: ErrNoOwner, text: fmt.Sprintf("no server owns %.80q; %s", key, advice)}
}
