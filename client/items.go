package client

import (
	"context"
	"slices"
	"strconv"
	"time"

	"shardkv/internal/protocol"
)

// This file has the commands beyond the basic six: those that conditions,
// counters and the router need.

// A Tag names one write of a key, as an HTTP ETag does. It survives moves,
// restarts and failovers, and a key never gets an earlier one back.
type Tag uint64

// An Item is what was found at a key.
type Item struct {
	Found bool
	Value string
	Size  int // of the value
	Tag   Tag
	// Expires is when the key goes, by its server's clock. It is the zero Time for a key with no lifetime.
	Expires time.Time
}

// Unchanged returns the Condition that the key is still as it was found: with the
// same tag, or still absent.
func (i Item) Unchanged() Condition {
	if !i.Found {
		return Condition{Absent: true}
	}
	return Condition{Match: []Tag{i.Tag}}
}

// A Condition is checked at the server, in one step with its write. Every field
// that is set must hold, so the zero Condition always does.
type Condition struct {
	Exists bool
	Absent bool
	// Match says that the key exists, with one of these tags. An empty Match is not
	// set, and so forbids nothing. Item.Unchanged makes the usual condition safely.
	Match     []Tag
	NoneMatch []Tag // The key has none of these tags.
}

func (c Condition) onWire() *protocol.Condition {
	if !c.Exists && !c.Absent && len(c.Match)+len(c.NoneMatch) == 0 {
		return nil
	}
	number := func(tag Tag) uint64 { return uint64(tag) }
	return &protocol.Condition{Exists: c.Exists, Absent: c.Absent, Match: convert(c.Match, number), NoneMatch: convert(c.NoneMatch, number)}
}

func itemOf(result protocol.Result) Item {
	if !result.Found {
		return Item{}
	}
	item := Item{Found: true, Value: result.Value, Size: max(len(result.Value), int(result.Size)), Tag: Tag(result.Tag)}
	if result.Deadline != 0 {
		item.Expires = time.Unix(0, int64(result.Deadline))
	}
	return item
}

// GetItems is MultiGet with tags, for which a missing key is no error.
func (c *commands) GetItems(ctx context.Context, keys []string) ([]Item, error) {
	results, err := c.read(ctx, &protocol.Read{Keys: slices.Clone(keys), Detailed: true})
	return convert(results, itemOf), err
}

// StatItems is GetItems without the values.
func (c *commands) StatItems(ctx context.Context, keys []string) ([]Item, error) {
	results, err := c.read(ctx, &protocol.Read{Keys: slices.Clone(keys), Bare: true, Detailed: true})
	return convert(results, itemOf), err
}

// PutIf is Put if condition holds, and otherwise fails with ErrConditionFailed.
// It returns the new value's tag, and whether the key had a value before.
func (c *commands) PutIf(ctx context.Context, key, value string, condition Condition) (tag Tag, replaced bool, err error) {
	write := &protocol.Write{Op: protocol.Put, Condition: condition.onWire()}
	result, err := c.writeOne(ctx, write, key, value)
	if err != nil {
		return 0, false, err
	}
	return Tag(write.RequestID.Tag()), result.Found, nil
}

// Swap is PutIf that returns what the key had, also with ErrConditionFailed.
func (c *commands) Swap(ctx context.Context, key, value string, condition Condition) (old Item, err error) {
	result, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Put, Condition: condition.onWire(), WantOld: true}, key, value)
	return itemOf(result), err
}

// DeleteIf removes key if condition holds. It fails with ErrConditionFailed, or
// else with ErrNotFound.
func (c *commands) DeleteIf(ctx context.Context, key string, condition Condition) error {
	result, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Delete, Condition: condition.onWire()}, key, "")
	if err == nil && !result.Found {
		return notFound(key)
	}
	return err
}

// MultiDelete removes keys, and returns how many of them existed.
func (c *commands) MultiDelete(ctx context.Context, keys []string) (deleted int, err error) {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	results, err := c.write(ctx, &protocol.Write{Op: protocol.Delete, Keys: keys, Values: make([]string, len(keys))})
	for _, result := range results {
		if result.Found {
			deleted++
		}
	}
	return deleted, err
}

// AppendSize is Append that returns the size of the whole value.
func (c *commands) AppendSize(ctx context.Context, key, value string) (size int, err error) {
	result, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Append}, key, value)
	if err != nil {
		return 0, err
	}
	return int(result.Size), nil
}

// Increment adds delta to the decimal number at key, and returns the sum. A
// missing key counts as 0. It fails with ErrNotInteger or ErrOverflow.
func (c *commands) Increment(ctx context.Context, key string, delta int64) (int64, error) {
	result, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Increment}, key, strconv.FormatInt(delta, 10))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(result.Value, 10, 64)
}
