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
	"shardkv/internal/security/mtls"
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

type retries struct{ rpc.Retries }

// hopeless notes a failed attempt, and returns the error to give up with, if any.
func (r *retries) hopeless(ctx context.Context, peer string, err error) error {
	switch {
	case protocol.Refused(err, protocol.Invalid):
		return err
	case r.Hopeless(ctx, err):
		return unavailable(ctx, peer, r.Cause)
	}
	return nil
}

func unavailable(ctx context.Context, peer string, cause error) error {
	if errors.Is(cause, rpc.ErrClosed) {
		return &failure{kind: ErrUnavailable, text: rpc.ErrClosed.Error()}
	}
	if distrust, ok := errors.AsType[mtls.Distrust](cause); ok {
		return fmt.Errorf("%w: %w", &failure{kind: ErrUnavailable, text: "cannot connect to " + peer}, distrust)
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
