package client

import (
	"context"
	"errors"
	"time"

	"shardkv/internal/protocol"
)

// GetItem is Get with the key's tag and deadline. It fails with ErrNotFound.
func (c *commands) GetItem(ctx context.Context, key string) (Item, error) {
	items, err := c.GetItems(ctx, []string{key})
	if err != nil {
		return Item{}, err
	}
	if !items[0].Found {
		return Item{}, notFound(key)
	}
	return items[0], nil
}

// PutFor is Put with a lifetime, after which the key is deleted. A later Put removes
// the lifetime, and Append and Increment keep it.
func (c *commands) PutFor(ctx context.Context, key, value string, lifetime time.Duration) error {
	if err := checkLifetime(lifetime); err != nil {
		return err
	}
	_, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Put, Lifetime: uint64(lifetime)}, key, value)
	return err
}

// PutUntil is PutFor with a deadline, as in Item.Expires. A key whose deadline has
// passed is gone at once. With the zero Time it is Put.
func (c *commands) PutUntil(ctx context.Context, key, value string, deadline time.Time) error {
	write := &protocol.Write{Op: protocol.Put}
	if !deadline.IsZero() {
		// Sub never overflows, so the server can refuse a deadline that is too far away.
		write.Deadline = uint64(max(1, deadline.Sub(time.Unix(0, 0))))
	}
	_, err := c.writeOne(ctx, write, key, value)
	return err
}

// Expire gives a key a lifetime from now, in place of any that it had. It changes
// the key's tag, and fails with ErrNotFound.
func (c *commands) Expire(ctx context.Context, key string, lifetime time.Duration) error {
	if err := checkLifetime(lifetime); err != nil {
		return err
	}
	return c.setLifetime(ctx, key, lifetime)
}

// Persist removes a key's lifetime, if it has one. It changes the key's tag, and
// fails with ErrNotFound.
func (c *commands) Persist(ctx context.Context, key string) error {
	return c.setLifetime(ctx, key, 0)
}

func (c *commands) setLifetime(ctx context.Context, key string, lifetime time.Duration) error {
	_, err := c.writeOne(ctx, &protocol.Write{Op: protocol.Put, KeepsValue: true, Lifetime: uint64(lifetime)}, key, "")
	if errors.Is(err, ErrConditionFailed) {
		return notFound(key)
	}
	return err
}

func checkLifetime(lifetime time.Duration) error {
	if lifetime <= 0 {
		return protocol.Refuse(protocol.Invalid, "a lifetime of %v is not positive; to remove a key now, delete it", lifetime)
	}
	return protocol.CheckLifetime(uint64(lifetime))
}
