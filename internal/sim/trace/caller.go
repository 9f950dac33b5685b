package trace

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"shardkv/client"
)

// A Caller makes calls on a client, and records what it asks and is told.
type Caller struct {
	Journal *Journal
	Client  *client.ShardKvClient
	Host    string
	ID      int // its row in a picture
}

// Get is the client's MultiGet.
func (c Caller) Get(ctx context.Context, keys ...string) ([]string, error) {
	start := c.Journal.Now()
	values, err := c.Client.MultiGet(ctx, keys)
	for i, key := range keys {
		if err == nil {
			c.record(call{verb: get, key: key, start: start, saw: cell{true, values[i]}})
		} else if errors.Is(err, client.ErrNotFound) && strings.HasSuffix(err.Error(), strconv.Quote(key)) {
			c.record(call{verb: get, key: key, start: start})
		}
	}
	return values, err
}

// GetItem is the client's GetItems, for one key.
func (c Caller) GetItem(ctx context.Context, key string) (client.Item, error) {
	start := c.Journal.Now()
	items, err := c.Client.GetItems(ctx, []string{key})
	if err != nil {
		return client.Item{}, err
	}
	c.record(call{verb: get, key: key, start: start, saw: cell{items[0].Found, items[0].Value}})
	return items[0], nil
}

// Put is the client's Put, or its MultiPut. No key may be given twice.
func (c Caller) Put(ctx context.Context, keys, values []string) error {
	return c.putWith(keys, values, func() error {
		if len(keys) == 1 {
			return c.Client.Put(ctx, keys[0], values[0])
		}
		return c.Client.MultiPut(ctx, keys, values)
	})
}

func (c Caller) putWith(keys, values []string, send func() error) error {
	var writes []*call
	for i, key := range keys {
		writes = append(writes, c.begin(call{verb: put, key: key, value: values[i]}))
	}
	err := send()
	for _, write := range writes {
		c.finish(write, cell{}, err)
	}
	return err
}

// Append is the client's Append.
func (c Caller) Append(ctx context.Context, key, value string) error {
	write := c.begin(call{verb: appendTo, key: key, value: value})
	err := c.Client.Append(ctx, key, value)
	c.finish(write, cell{}, err)
	return err
}

// Delete is the client's Delete.
func (c Caller) Delete(ctx context.Context, key string) (string, error) {
	write := c.begin(call{verb: remove, key: key})
	old, err := c.Client.Delete(ctx, key)
	c.finish(write, cell{err == nil, old}, err)
	return old, err
}

// Swap sets a key, on condition that it is still as it was read.
func (c Caller) Swap(ctx context.Context, key string, read client.Item, value string) error {
	condition := client.Condition{Absent: true}
	if read.Found {
		condition = client.Condition{Match: []client.Tag{read.Tag}}
	}
	write := c.begin(call{verb: swap, key: key, value: value, expected: cell{read.Found, read.Value}})
	_, _, err := c.Client.PutIf(ctx, key, value, condition)
	c.finish(write, cell{}, err)
	return err
}

// record adds a read that has just been answered.
func (c Caller) record(read call) {
	j := c.Journal
	j.mu.Lock()
	read.caller, read.host, read.end = c.ID, c.Host, j.tick()
	j.calls = append(j.calls, &read)
	j.mu.Unlock()
	j.add(Entry{Host: c.Host, Key: read.key, Event: "call", Text: read.String()})
}

// begin adds a write that is about to be sent. From now on, others may see its effect.
func (c Caller) begin(write call) *call {
	j := c.Journal
	j.mu.Lock()
	defer j.mu.Unlock()
	write.caller, write.host, write.start, write.unknown = c.ID, c.Host, j.tick(), true
	j.calls = append(j.calls, &write)
	return &write
}

func (c Caller) finish(write *call, saw cell, err error) {
	j := c.Journal
	j.mu.Lock()
	write.end, write.saw = j.tick(), saw
	write.unknown = errors.Is(err, client.ErrUnknownOutcome)
	write.refused = errors.Is(err, client.ErrConditionFailed)
	event, text := "call", write.String()
	switch {
	case write.unknown:
		event = "unknown-outcome"
	case write.refused:
		event = "condition-failed"
	case err == nil && write.verb == swap:
		event = "condition-held"
	case err != nil && !errors.Is(err, client.ErrNotFound):
		// The caller was told that nothing changed. The write is left out, so the
		// check fails if it was applied after all.
		j.calls = slices.DeleteFunc(j.calls, func(other *call) bool { return other == write })
		text = write.request() + " failed, and changed nothing"
	}
	j.mu.Unlock()
	j.add(Entry{Host: c.Host, Key: write.key, Event: event, Text: text})
}
