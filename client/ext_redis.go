package client

import (
	"context"
	"slices"

	"shardkv/internal/protocol"
)

// This file has what the router needs for Redis's commands, beyond transactions.

// Edit runs a command at its key's holder, and returns the encoded reply. It is for
// this module's router, since no other program can make its argument.
func (c *ShardKvClient) Edit(ctx context.Context, edit protocol.Edit) (string, error) {
	write := edit.Write()
	if err := write.Check(); err != nil {
		return "", err
	}
	if !edit.OnlyReads {
		results, err := c.write(ctx, write)
		if err != nil {
			return "", err
		}
		return results[0].Value, nil
	}
	ctx, cancel := c.withDefaultTimeout(ctx)
	defer cancel()
	r := writeRequest(write)
	if err := c.route(ctx, r); err != nil {
		return "", err
	}
	return r.results[0].Value, nil
}

// A Version is the state of one key at one time. Unlike a Tag, it also tells when a key
// that was absent has been made and deleted again.
type Version struct{ read protocol.TxnKey }

// Versions returns the present Version of each key, for TransactIf.
func (c *ShardKvClient) Versions(ctx context.Context, keys []string) ([]Version, error) {
	results, err := c.read(ctx, &protocol.Read{Keys: slices.Clone(keys), Bare: true, Detailed: true})
	versions := make([]Version, len(results))
	for i, result := range results {
		versions[i] = Version{protocol.TxnKey{Key: keys[i], WasRead: true, Found: result.Found, Tag: result.Tag}}
	}
	return versions, err
}

// TransactIf is Transact if no key has been written since its Version was taken, as
// Redis's WATCH promises. Otherwise it fails with ErrConditionFailed.
//
// Rarely, it takes an absent key for one that was written: if the key's server has
// meanwhile changed its leader or its ranges, or deleted hundreds of other keys.
func (c *ShardKvClient) TransactIf(ctx context.Context, unchanged []Version, f func(*Tx) error) error {
	// A commit sees only that a key is still absent. So such keys are locked before
	// their versions are compared, and cannot come and go after that.
	var absent []protocol.TxnKey
	for _, version := range unchanged {
		if !version.read.Found {
			absent = append(absent, version.read)
		}
	}
	keys := convert(unchanged, func(version Version) string { return version.read.Key })
	return c.transact(ctx, absent, func(tx *Tx) error {
		if _, err := tx.GetItems(keys); err != nil {
			return err
		}
		for _, version := range unchanged {
			if k := tx.keys[version.read.Key]; !version.read.IsUnchanged(k.Found, k.Tag) {
				return &failure{kind: ErrConditionFailed, text: "a key has changed since its version was taken"}
			}
		}
		return f(tx)
	})
}
