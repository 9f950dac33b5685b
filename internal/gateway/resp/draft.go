package resp

import (
	"fmt"
	"time"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/ext/edit"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/protocol"
)

// A draft is the keys as one MULTI block or script sees them. Its changes reach the
// transaction only when it is kept, so a script that is stopped halfway leaves nothing.
type draft struct {
	tx     *client.Tx
	now    int64 // As in Redis, time stands still meanwhile.
	values map[string]*draftValue
	bytes  int // of the keys and values
	// reserve takes memory from the router, until the transaction is over.
	reserve func(bytes int) error
	// failure is the first error of the cluster or of a limit. After it, every key looks
	// absent, and the draft cannot be kept.
	failure error
}

type draftValue struct {
	edit.Value
	wasRead        bool
	storedDeadline int64
	counted        int // in draft.bytes
}

var errDraftTooLarge = fmt.Errorf("a transaction may read and write %d MiB and %d keys, and nothing was changed; use several",
	maxDraftBytes>>20, common.MaxTransactionKeys)

// run runs one command. Its error is a reply, and the commands after it still run.
func (d *draft) run(c *command, words []string) reply.Value {
	keys := c.keysIn(words)
	if err := (&protocol.Read{Keys: keys}).Check(); err != nil {
		return reply.Failure("%v", err)
	}
	if needsValues(words) {
		d.load(keys)
	}
	answer := c.drafted(d, words)
	for _, key := range keys {
		if v := d.values[key]; v != nil && !v.wasRead && !v.Changed {
			// An overwrite was refused. The key must not pass for absent in the next command.
			delete(d.values, key)
		}
		d.count(key)
	}
	return answer
}

// needsValues is false for a command that only overwrites. Such a command is not read
// first, which saves a round trip and cannot conflict with another writer.
func needsValues(words []string) bool {
	overwrites := words[0] == "mset" || words[0] == "setex" || words[0] == "psetex" || (words[0] == "set" && len(words) == 3)
	return !overwrites
}

// load reads, in one round trip, those of the keys that the draft does not have yet.
func (d *draft) load(keys []string) {
	var unread []string
	for _, key := range keys {
		if d.values[key] == nil && key != "" && len(key) <= common.MaxKeyBytes {
			unread = append(unread, key)
		}
	}
	if len(unread) == 0 || d.failure != nil {
		return
	}
	var items []client.Item
	items, d.failure = d.tx.GetItems(unread)
	for i, item := range items {
		if d.values[unread[i]] != nil {
			continue // It was named twice.
		}
		v := &draftValue{Value: edit.Value{Exists: item.Found, Text: item.Value}, wasRead: true}
		if !item.Expires.IsZero() {
			v.Deadline, v.storedDeadline = item.Expires.UnixNano(), item.Expires.UnixNano()
		}
		d.values[unread[i]] = v
		d.count(unread[i])
	}
}

// value returns a key that has been loaded, or is about to be overwritten.
func (d *draft) value(key string) *edit.Value {
	if d.values[key] == nil {
		d.values[key] = &draftValue{}
	}
	return &d.values[key].Value
}

// count takes memory for a key that has grown.
func (d *draft) count(key string) {
	v := d.values[key]
	if v == nil || d.failure != nil {
		return
	}
	if more := wordOverhead + len(key) + len(v.Text) - v.counted; more > 0 {
		v.counted += more
		d.bytes += more
		d.failure = d.reserve(more)
	}
	if d.bytes > maxDraftBytes || len(d.values) > common.MaxTransactionKeys {
		d.failure = errDraftTooLarge
	}
}

// keep hands the changes to the transaction.
func (d *draft) keep() {
	for key, v := range d.values {
		switch {
		case !v.Changed:
		case !v.Exists:
			d.tx.Delete(key)
		case v.Deadline == 0:
			d.tx.Put(key, v.Text)
		case v.IsFromNow:
			// The server's clock decides, so a lock lasts as long whatever the router's says.
			d.tx.PutFor(key, v.Text, time.Duration(v.Deadline-d.now))
		case v.Deadline == v.storedDeadline:
			d.tx.PutKeepingLifetime(key, v.Text)
		default:
			d.tx.PutUntil(key, v.Text, time.Unix(0, v.Deadline))
		}
	}
}

// sizeOf returns about how many bytes a reply takes, once it is encoded.
func sizeOf(v reply.Value) int {
	size := wordOverhead + len(v.Text)
	for _, item := range v.Items {
		size += sizeOf(item)
	}
	return size
}
