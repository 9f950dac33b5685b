package client

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A request is one call, which may take many messages to many servers.
type request struct {
	keys    []string
	read    *protocol.Read // one of these two is set
	write   *protocol.Write
	results []protocol.Result // in the order of keys

	gathering      sync.Once
	mayHaveApplied atomic.Bool

	mu           sync.Mutex
	largeRecords map[string]string // a key of each server that has written many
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
func (r *request) send(ctx context.Context, pool *rpc.Pool, server protocol.Group, config uint64, split bool, indexes []int) error {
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
	if r.write != nil && (err == nil || rpc.MayHaveApplied(err)) {
		r.mayHaveApplied.Store(true)
	}
	if err != nil {
		return err
	}
	if len(reply.Results) != len(indexes) {
		return fmt.Errorf("it gave %d answers for %d keys", len(reply.Results), len(indexes))
	}
	if r.write != nil && len(indexes) >= protocol.LargeRecordKeys {
		r.noteLargeRecord(server.Name, r.keys[indexes[0]])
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

func (r *request) noteLargeRecord(server, key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.largeRecords == nil {
		r.largeRecords = map[string]string{}
	}
	r.largeRecords[server] = key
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
