package commands

// This file is begin, commit and abort. A person may think for minutes between
// two lines, so nothing is locked until commit. Until then the data commands use
// a draft, which remembers what they read and holds back what they write.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"shardkv/client"
	"shardkv/internal/cli/repl"
	"shardkv/internal/protocol"
)

// A transactionPrompt is the state of one shell's transaction.
type transactionPrompt struct {
	client *Client
	draft  *draft // nil outside a transaction
	// failed keeps the rest of a script from committing without one of its writes.
	failed bool
}

func (c *Client) transactionCommands() repl.Commands {
	p := &transactionPrompt{client: c}
	return repl.Commands{
		{
			Name: "begin", Summary: "make one transaction of the data commands that follow",
			Run: p.begin, Block: &repl.Block{IsOpen: p.isOpen, Admit: p.admit, Failed: p.noteFailure, End: p.endOfInput},
		},
		{Name: "commit", Summary: "make all of the transaction's writes, or none", Run: c.timed(p.commit)},
		{Name: "abort", Summary: "end the transaction, and write nothing", Run: p.abort},
	}
}

func (p *transactionPrompt) begin(context.Context, []string) error {
	if p.draft != nil {
		return errors.New("a transaction is open already, and has now failed; end it with abort")
	}
	p.open()
	return nil
}

func (p *transactionPrompt) isOpen() bool { return p.draft != nil }

func (p *transactionPrompt) open() {
	p.draft = &draft{store: p.client.store, reads: map[string]client.Item{}, writes: map[string]draftWrite{}}
	p.client.store = p.draft
}

func (p *transactionPrompt) close() {
	p.client.store = p.draft.store
	p.draft, p.failed = nil, false
}

var errNoTransaction = errors.New("no transaction is open; start one with begin")

func (p *transactionPrompt) commit(ctx context.Context, _ []string) error {
	if p.draft == nil {
		return errNoTransaction
	}
	defer p.close()
	if p.failed {
		return errors.New("an earlier line of the transaction failed, so nothing was written; begin again")
	}
	return p.client.cluster.Transact(ctx, p.draft.replay)
}

func (p *transactionPrompt) abort(context.Context, []string) error {
	if p.draft == nil {
		return errNoTransaction
	}
	p.close()
	return nil
}

func (p *transactionPrompt) endOfInput() error {
	if p.draft == nil {
		return nil
	}
	p.close()
	return errors.New("the input ended before commit, so the transaction was aborted and nothing was written")
}

func (p *transactionPrompt) admit(command string) error {
	switch {
	case p.draft == nil || slices.Contains([]string{"commit", "abort", "help", "exit"}, command):
		return nil
	case p.failed:
		return fmt.Errorf("%s was not run, because the transaction has failed; end it with abort", command)
	case command == "scan" || command == "follow":
		return fmt.Errorf("a transaction cannot %s; name its keys with get or multiget, or end it first", command)
	}
	return nil
}

func (p *transactionPrompt) noteFailure(command string) {
	if command == "begin" && p.draft == nil {
		p.open() // Otherwise the writes that follow would be made one by one.
	}
	// A line that could not be understood may have been meant as a write. After a
	// mistyped commit or abort, the user believes that the transaction is over.
	fatal := []string{"", "begin", "commit", "abort", "put", "putex", "append", "delete", "multiput", "expire", "persist"}
	if p.draft != nil && slices.Contains(fatal, command) {
		p.failed = true
	}
}

// A draft stands in for the store while a transaction is open.
type draft struct {
	store
	reads  map[string]client.Item // as each was first read
	writes map[string]draftWrite  // the last of each key
}

type draftWrite struct {
	value         string
	lifetime      time.Duration // 0 for none
	keepsLifetime bool
	deletes       bool
}

// replay makes the draft's writes, if every key is still as the user saw it.
func (d *draft) replay(tx *client.Tx) error {
	keys := slices.Sorted(maps.Keys(d.reads))
	items, err := tx.GetItems(keys)
	if err != nil {
		return err
	}
	for i, key := range keys {
		if seen := d.reads[key]; items[i].Found != seen.Found || items[i].Tag != seen.Tag {
			return fmt.Errorf("conflict: %.80q has changed since the transaction read it, so nothing was written; begin again", key)
		}
	}
	for key, w := range d.writes {
		switch {
		case w.deletes:
			tx.Delete(key)
		case w.keepsLifetime:
			tx.PutKeepingLifetime(key, w.value)
		case w.lifetime != 0:
			tx.PutFor(key, w.value, w.lifetime)
		default:
			tx.Put(key, w.value)
		}
	}
	return nil
}

// fetch reads those of the keys that the draft knows nothing about.
func (d *draft) fetch(ctx context.Context, keys ...string) error {
	unknown := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, wasRead := d.reads[key]
		_, wasWritten := d.writes[key]
		return wasRead || wasWritten
	})
	if len(unknown) == 0 {
		return nil
	}
	items, err := d.GetItems(ctx, unknown)
	for i, item := range items {
		d.reads[unknown[i]] = item
	}
	return err
}

// write checks a write at once, so that the error comes at the line that caused it.
func (d *draft) write(key string, w draftWrite) error {
	if err := protocol.CheckTxnKeys([]protocol.TxnKey{{Key: key, Value: w.value, Lifetime: uint64(w.lifetime)}}); err != nil {
		return err
	}
	d.writes[key] = w
	return nil
}

func (d *draft) GetItem(ctx context.Context, key string) (client.Item, error) {
	if err := d.fetch(ctx, key); err != nil {
		return client.Item{}, err
	}
	item := d.reads[key]
	if w, wasWritten := d.writes[key]; wasWritten {
		item = client.Item{Found: !w.deletes, Value: w.value}
		if w.keepsLifetime {
			item.Expires = d.reads[key].Expires
		} else if w.lifetime != 0 {
			item.Expires = time.Now().Add(w.lifetime) // It begins at the commit.
		}
	}
	if !item.Found {
		return item, fmt.Errorf("%w: %.80q", client.ErrNotFound, key)
	}
	return item, nil
}

func (d *draft) Get(ctx context.Context, key string) (string, error) {
	item, err := d.GetItem(ctx, key)
	return item.Value, err
}

func (d *draft) MultiGet(ctx context.Context, keys []string) (values []string, err error) {
	if err := d.fetch(ctx, keys...); err != nil {
		return nil, err
	}
	values = make([]string, len(keys))
	for i, key := range keys {
		if values[i], err = d.Get(ctx, key); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (d *draft) Put(ctx context.Context, key, value string) error {
	return d.PutFor(ctx, key, value, 0)
}

func (d *draft) PutFor(_ context.Context, key, value string, lifetime time.Duration) error {
	return d.write(key, draftWrite{value: value, lifetime: lifetime})
}

func (d *draft) MultiPut(ctx context.Context, keys, values []string) error {
	for i, key := range keys {
		if err := d.Put(ctx, key, values[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) Append(ctx context.Context, key, value string) error {
	if err := d.fetch(ctx, key); err != nil {
		return err
	}
	w, wasWritten := d.writes[key]
	if !wasWritten {
		w = draftWrite{value: d.reads[key].Value, keepsLifetime: true}
	}
	w.value += value
	w.deletes = false
	return d.write(key, w)
}

func (d *draft) Delete(ctx context.Context, key string) (string, error) {
	old, err := d.Get(ctx, key)
	if err != nil {
		return "", err
	}
	return old, d.write(key, draftWrite{deletes: true})
}

func (d *draft) Expire(ctx context.Context, key string, lifetime time.Duration) error {
	value, err := d.Get(ctx, key)
	if err != nil {
		return err
	}
	return d.PutFor(ctx, key, value, lifetime)
}

func (d *draft) Persist(ctx context.Context, key string) error { return d.Expire(ctx, key, 0) }

// transactionColumns has columns only once there is something to show in them.
func transactionColumns(servers []client.ServerStatus) []column {
	hasFigures := func(s client.ServerStatus) bool { return s.Locks+s.Conflicts+s.Aborts > 0 }
	if !slices.ContainsFunc(servers, hasFigures) {
		return nil
	}
	return []column{
		{"LOCKS", func(s client.ServerStatus) any { return s.Locks }},
		{"CONFLICTS", func(s client.ServerStatus) any { return s.Conflicts }},
		{"ABORTS", func(s client.ServerStatus) any { return s.Aborts }},
	}
}
