package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"shardkv/internal/link"
	"shardkv/internal/mtls"
	"shardkv/internal/protocol"
)

// A request is one call, which may take many messages to many servers.
type request struct {
	keys    []string
	read    *protocol.Read // one of these two is set
	write   *protocol.Write
	results []protocol.Result // in the order of keys

	gathering      sync.Once
	mayHaveApplied atomic.Bool
}

func readRequest(read *protocol.Read) *request {
	return &request{keys: read.Keys, read: read}
}

func writeRequest(write *protocol.Write) *request {
	return &request{keys: write.Keys, write: write}
}

var onlyIndex = []int{0}

// indexes returns the index of every key. The result must not be changed.
func (r *request) indexes() []int {
	if len(r.keys) == 1 {
		return onlyIndex
	}
	all := make([]int, len(r.keys))
	for i := range all {
		all[i] = i
	}
	return all
}

// send asks one server, once, about the keys at the given indexes.
func (r *request) send(ctx context.Context, pool *link.Pool, server protocol.Group, config uint64, split bool, indexes []int) error {
	var message protocol.Message
	if r.write == nil {
		part := *r.read
		part.Config, part.Split, part.Keys = config, split, pick(part.Keys, indexes)
		message = &part
	} else {
		part := *r.write
		part.Config, part.Split, part.Keys, part.Values = config, split, pick(part.Keys, indexes), pick(part.Values, indexes)
		message = &part
	}
	reply, err := protocol.Expect[*protocol.Results](pool.Call(ctx, server, message))
	if r.write != nil && (err == nil || link.MayHaveApplied(err)) {
		r.mayHaveApplied.Store(true)
	}
	if err != nil {
		return err
	}
	if len(reply.Results) != len(indexes) {
		return fmt.Errorf("it gave %d answers for %d keys", len(reply.Results), len(indexes))
	}
	if len(indexes) == len(r.keys) {
		r.results = reply.Results
		return nil
	}
	r.gathering.Do(func() { r.results = make([]protocol.Result, len(r.keys)) })
	for i, result := range reply.Results {
		r.results[indexes[i]] = result
	}
	return nil
}

func pick(all []string, indexes []int) []string {
	if len(indexes) == len(all) {
		return all
	}
	picked := make([]string, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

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

// retries paces the attempts to reach one peer, and remembers why they fail.
type retries struct {
	link.Backoff
	cause error
}

// hopeless notes a failed attempt, and returns the error to give up with, if any.
func (r *retries) hopeless(ctx context.Context, peer string, err error) error {
	if protocol.Refused(err, protocol.Invalid) {
		return err
	}
	if ctx.Err() == nil || r.cause == nil {
		r.cause = err // Running out of time says less than what came before.
	}
	if ctx.Err() == nil && !errors.Is(err, link.ErrClosed) && !mtls.Distrusted(err) && !protocol.Refused(err, protocol.ReadOnly) {
		return nil
	}
	return unavailable(ctx, peer, r.cause)
}

func unavailable(ctx context.Context, peer string, cause error) error {
	if errors.Is(cause, link.ErrClosed) {
		return &failure{kind: ErrUnavailable, text: link.ErrClosed.Error()}
	}
	if distrust, ok := errors.AsType[mtls.Distrust](cause); ok {
		return fmt.Errorf("%w: %w", &failure{kind: ErrUnavailable, text: "cannot connect to " + peer}, distrust)
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errors.New("no answer in time")
	}
	return &failure{ErrUnavailable, fmt.Sprintf("%s is unavailable (%s); check that it is running, and try again", peer, link.Reason(cause)), ctx.Err()}
}
