package rescue

import (
	"time"

	"shardkv/internal/protocol"
)

// A keyState is what the rows of one key say.
type keyState struct {
	exists   bool
	value    string
	deadline time.Time // zero for none
	lock     uint64    // its stamp, or 0
}

// statesIn returns the states in a page, by placed key.
func statesIn(page *protocol.Page) map[string]keyState {
	states := map[string]keyState{}
	for _, row := range page.Rows {
		states[row.Key] = keyState{exists: true, value: row.Value}
	}
	for _, row := range page.Extra {
		state := states[row.Key]
		switch row.Column {
		case protocol.DeadlineColumn:
			state.deadline = time.Unix(0, int64(row.Tag))
		case protocol.LockColumn:
			state.lock = row.Tag
		}
		states[row.Key] = state
	}
	return states
}

type lockID struct {
	key   string
	stamp uint64
}

type committedWrite struct {
	protocol.TxnKey
	at uint64 // Its lifetime began then.
}

// noteRecords remembers the writes of the committed transactions in a page. A commit
// is final, so an older copy of a span is as good a witness as the newest.
func (r *rescuer) noteRecords(page *protocol.Page) error {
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
			r.committed[lockID{k.Key, k.Stamp}] = committedWrite{k, record.At}
		}
	}
	return nil
}

// finish returns a key's state after the write that its lock was waiting for. A
// lock with no committed record is dropped, which aborts its transaction.
func (r *rescuer) finish(key string, state keyState) keyState {
	switch w := r.committed[lockID{key, state.lock}]; w.Effect {
	case protocol.Deletes:
		return keyState{}
	case protocol.PutsKeepTime:
		state.exists, state.value = true, w.Value
	case protocol.PutsUntil:
		state = keyState{exists: true, value: w.Value, deadline: time.Unix(0, int64(w.Lifetime))}
	case protocol.Puts:
		state = keyState{exists: true, value: w.Value}
		if w.Lifetime != 0 {
			state.deadline = time.Unix(0, int64(w.at+w.Lifetime))
		}
	}
	return state
}
