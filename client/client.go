// Package client talks to shardkv. A ShardKvClient uses a whole cluster, and
// hides its shards and their moves; a SimpleClient uses one server.
//
// Both are safe for concurrent use. Every key is linearizable, and a write that
// has to be retried applies once. MultiGet and MultiPut are atomic on each
// server, but not across servers.
//
// A call whose context has no deadline gives up after 10 s. It then fails with
// ErrUnavailable if it certainly changed nothing, and otherwise with
// ErrUnknownOutcome.
package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	defaultTimeout = 10 * time.Second
	// A write is retried for far less time than servers keep its deduplication record.
	longestRetry = time.Minute
	// Calls that begin this close together may share a timer.
	timerSharing = 5 * time.Millisecond
)

// commands are the data commands, which both clients share. They differ
// only in how they find a key's server.
type commands struct {
	transport  transport
	requestIDs requestIDs
	timers     rpc.SharedTimeout
}

// A transport is a ShardKvClient or a SimpleClient.
type transport interface {
	// route sends each key of r to its server, and retries until it is answered.
	route(ctx context.Context, r *request) error
}

// Get returns the value of key, or ErrNotFound.
func (c *commands) Get(ctx context.Context, key string) (string, error) {
	results, err := c.read(ctx, &protocol.Read{Keys: []string{key}})
	if err != nil {
		return "", err
	}
	if !results[0].Found {
		return "", notFound(key)
	}
	return results[0].Value, nil
}

// MultiGet returns the values of keys, in the same order. If any is missing it
// fails with an ErrNotFound that names the first.
func (c *commands) MultiGet(ctx context.Context, keys []string) ([]string, error) {
	results, err := c.read(ctx, &protocol.Read{Keys: slices.Clone(keys)})
	if err != nil {
		return nil, err
	}
	values := make([]string, len(keys))
	for i, result := range results {
		if !result.Found {
			return nil, notFound(keys[i])
		}
		values[i] = result.Value
	}
	return values, nil
}

// Put sets the value of key.
func (c *commands) Put(ctx context.Context, key, value string) error {
	_, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Put}, key, value)
	return err
}

// MultiPut sets each key to the value at the same index. For a repeated key
// the last value wins.
func (c *commands) MultiPut(ctx context.Context, keys, values []string) error {
	// A request that gave up may still be queued when the caller reuses its slices.
	_, err := c.write(ctx, &protocol.Write{Op: protocol.Put, Keys: slices.Clone(keys), Values: slices.Clone(values)})
	return err
}

// Append adds value to the end of key's value, creating the key if need be.
func (c *commands) Append(ctx context.Context, key, value string) error {
	_, err := c.AppendSize(ctx, key, value)
	return err
}

// Delete removes key and returns the value that it had, or ErrNotFound.
func (c *commands) Delete(ctx context.Context, key string) (old string, err error) {
	result, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Delete, WantOld: true}, key, "")
	if err == nil && !result.Found {
		return "", notFound(key)
	}
	return result.Value, err
}

// writeOne makes a write of one key, and turns an obstacle into its error.
func (c *commands) writeOne(ctx context.Context, write *protocol.Write, key, value string) (protocol.Result, error) {
	write.Keys, write.Values = []string{key}, []string{value}
	results, err := c.write(ctx, write)
	if err != nil {
		return protocol.Result{}, err
	}
	switch results[0].Obstacle {
	case protocol.TooLarge:
		err = protocol.ValueTooLarge(key)
	case protocol.ConditionFailed:
		err = fmt.Errorf("%w for %.80q", ErrConditionFailed, key)
	case protocol.NotInteger:
		err = fmt.Errorf("%w at %.80q", ErrNotInteger, key)
	case protocol.Overflow:
		err = fmt.Errorf("%w at %.80q", ErrOverflow, key)
	}
	return results[0], err
}

func (c *commands) read(ctx context.Context, read *protocol.Read) ([]protocol.Result, error) {
	if err := read.Check(); err != nil {
		return nil, err
	}
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	r := readRequest(read)
	if err := c.transport.route(ctx, r); err != nil {
		return nil, err
	}
	size := 0
	for i, result := range r.results {
		size += len(read.Keys[i]) + len(result.Value)
	}
	if err := protocol.CheckBatchBytes(size); err != nil {
		return nil, err
	}
	return r.results, nil
}

// write sends every copy of a write under one request ID, so that it applies once.
func (c *commands) write(ctx context.Context, write *protocol.Write) ([]protocol.Result, error) {
	if err := write.Check(); err != nil {
		return nil, err
	}
	ctx, cancel := c.withRetryLimit(ctx)
	defer cancel()
	requestID := c.requestIDs.take()
	defer func() { c.requestIDs.giveBack(requestID) }()
	write.RequestID = requestID
	r := writeRequest(write)
	if err := c.transport.route(ctx, r); err != nil {
		return nil, explain(err, r.mayHaveApplied.Load())
	}
	c.requestIDs.noteLargeRecords(requestID.Caller, r.largeRecords)
	if mayHaveOld := write.WantOld || len(write.Edit) > 0; mayHaveOld && len(r.results[0].Value) > largeRecordBytes {
		requestID.Seq++
		c.release(ctx, requestID, write.Keys[0])
	}
	return r.results, nil
}

func (c *commands) withDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, set := ctx.Deadline(); set {
		return ctx, func() {}
	}
	if ctx.Done() != nil {
		return context.WithTimeout(ctx, defaultTimeout)
	}
	return c.timers.Next(context.Background(), defaultTimeout, timerSharing), func() {}
}

func (c *commands) withRetryLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) > longestRetry {
		return context.WithTimeout(ctx, longestRetry)
	}
	return c.withDefaultTimeout(ctx)
}
