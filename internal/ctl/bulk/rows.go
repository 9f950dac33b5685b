package bulk

import (
	"iter"
	"maps"
	"slices"
	"time"

	"shardkv/internal/protocol"
)

// This file turns a server's rows into plain keys, for a backup or a rescue.

// An Entry is a key as a user sees it.
type Entry struct {
	Key, Value string
	Deadline   time.Time // zero for none
}

// A Settled key is what its rows say, once its transaction is finished or dropped.
type Settled struct {
	Entry
	Exists   bool
	Lock     uint64 // the stamp of the lock that it had, or 0
	Finished bool   // That lock's transaction had committed a write to it.
}

// Commits are the writes of the transactions that have committed. The zero Commits has none.
type Commits struct{ writes map[lockID]committedWrite }

type lockID struct {
	key   string
	stamp uint64
}

type committedWrite struct {
	protocol.TxnKey
	at uint64 // Its lifetime began then.
}

// Note remembers the writes of the committed transactions in a page. A commit
// is final, so an older copy of a span is as good a witness as the newest.
func (c *Commits) Note(page *protocol.Page) error {
	if c.writes == nil {
		c.writes = map[lockID]committedWrite{}
	}
	for _, row := range page.Extra {
		isRecord := row.Column >= protocol.FirstRecordColumn && row.Column <= protocol.LastRecordColumn
		if !isRecord || row.Value == "" {
			continue
		}
		record, err := protocol.Expect[*protocol.FinishTxn](protocol.Decode([]byte(row.Value)))
		if err != nil {
			return err
		}
		for _, k := range record.Keys {
			c.writes[lockID{k.Key, k.Stamp}] = committedWrite{k, record.At}
		}
	}
	return nil
}

// Keys yields the key of each write that has been noted.
func (c *Commits) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for id := range c.writes {
			if !yield(id.key) {
				return
			}
		}
	}
}

// Settle returns the keys of a page. A locked key is right only if every server's
// records have been noted.
func (c *Commits) Settle(page *protocol.Page) []Settled {
	states := map[string]Settled{}
	for _, row := range page.Rows {
		states[row.Key] = Settled{Entry: Entry{Value: row.Value}, Exists: true}
	}
	for _, row := range page.Extra {
		state := states[row.Key]
		switch row.Column {
		case protocol.DeadlineColumn:
			state.Deadline = time.Unix(0, int64(row.Tag))
		case protocol.LockColumn:
			state.Lock = row.Tag
		}
		states[row.Key] = state
	}
	settled := make([]Settled, 0, len(states))
	for _, placed := range slices.Sorted(maps.Keys(states)) {
		state := states[placed]
		state.Key = page.Placement.Key(placed)
		// A lock with no committed record is dropped, which aborts its transaction.
		if write, committed := c.writes[lockID{state.Key, state.Lock}]; committed {
			state.finish(write)
		}
		settled = append(settled, state)
	}
	return settled
}

// finish makes the write that the key's lock was waiting for.
func (s *Settled) finish(w committedWrite) {
	s.Finished = true
	switch w.Effect {
	case protocol.Deletes:
		s.Exists = false
	case protocol.PutsKeepTime:
		s.Exists, s.Value = true, w.Value
	case protocol.PutsUntil:
		s.Exists, s.Value, s.Deadline = true, w.Value, time.Unix(0, int64(w.Lifetime))
	case protocol.Puts:
		s.Exists, s.Value, s.Deadline = true, w.Value, time.Time{}
		if w.Lifetime != 0 {
			s.Deadline = time.Unix(0, int64(w.at+w.Lifetime))
		}
	}
}
