package trace

import (
	"context"
	"fmt"
	"slices"

	"shardkv/client"
	"shardkv/internal/ext"
	"shardkv/internal/protocol"
)

// This file adds transactions to what can be recorded, drawn and told.

func init() { extension = transactions{} }

type transactions struct{}

// PutTogether sets some keys in one transaction. No key may be given twice.
func (c Caller) PutTogether(ctx context.Context, keys, values []string) error {
	return c.putWith(keys, values, func() error {
		return c.Client.Transact(ctx, func(tx *client.Tx) error {
			for i, key := range keys {
				tx.Put(key, values[i])
			}
			return nil
		})
	})
}

func (transactions) isOwn(request protocol.Message) bool {
	if query, isQuery := request.(*protocol.QueryTxn); isQuery {
		return !query.KeepAlive
	}
	_, isOwn := request.(protocol.TxnRequest)
	return isOwn
}

func (transactions) describe(request, reply protocol.Message) (kind, asks, answers string) {
	switch r := reply.(type) {
	case *protocol.Locked:
		answers = "this request has been decided already"
		if len(r.Keys) > 0 {
			answers = "locked, with stamp " + stamp(r.Keys[0].Stamp)
		}
	case *protocol.TxnOutcome:
		answers = map[bool]string{true: "the transaction has committed", false: "the transaction was aborted"}[r.Committed]
	case *protocol.TxnStatus:
		answers = [...]string{"there is no record", "the record says pending", "the record says committed"}[r.State]
	default:
		answers = "finished"
	}
	switch r := request.(type) {
	case *protocol.LockKeys:
		asks = "lock " + list(len(r.Keys), func(i int) string { return r.Keys[i].Key })
		if r.Txn.Stamp == 0 {
			asks = "begin, and " + asks
		}
		return "lock", asks, answers
	case *protocol.CommitTxn:
		return "decide", "commit " + list(len(r.Keys), func(i int) string { return effect(r.Keys[i]) }), answers
	case *protocol.FinishTxn:
		return "finish", fmt.Sprintf("finish %s, with stamp %s", list(len(r.Keys), func(i int) string { return effect(r.Keys[i]) }), stamp(r.Keys[0].Stamp)), answers
	case *protocol.EndTxn:
		if r.Forget {
			return "forget", "forget the record at " + r.Txn.Home, answers
		}
		return "wound", "abort the transaction at " + r.Txn.Home, answers
	}
	return "ask", "what does the record say?", answers
}

func stamp(number uint64) string { return fmt.Sprintf("%04x", number>>48) }

func effect(k protocol.TxnKey) string {
	switch k.Effect {
	case protocol.NoEffect:
		return k.Key + " unchanged"
	case protocol.Deletes:
		return "delete " + k.Key
	}
	return k.Key + "=" + shorten(k.Value)
}

func (transactions) marks(state ext.State, placed string) (marks []string) {
	if row, locked, _ := state.Store().Get(protocol.RowID{Key: placed, Column: protocol.LockColumn}); locked {
		marks = append(marks, "lock "+stamp(row.Tag))
	}
	// Records take the lowest free column, and a few are enough to draw.
	for column := protocol.FirstRecordColumn; column < protocol.FirstRecordColumn+3; column++ {
		if row, found, _ := state.Store().Get(protocol.RowID{Key: placed, Column: column}); found && row.Value == "" {
			marks = append(marks, "record: pending")
		} else if found {
			marks = append(marks, "record: committed")
		}
	}
	return marks
}

func (transactions) tell(key string, s sighting) string {
	indexIn := func(keys []protocol.TxnKey) int {
		return slices.IndexFunc(keys, func(k protocol.TxnKey) bool { return k.Key == key })
	}
	switch r := s.Request.(type) {
	case *protocol.LockKeys:
		if locked, ok := s.Reply.(*protocol.Locked); ok && locked.Decided == nil && indexIn(r.Keys) >= 0 {
			return fmt.Sprintf("locks %s, with stamp %s", key, stamp(locked.Keys[indexIn(r.Keys)].Stamp))
		}
	case *protocol.CommitTxn:
		if outcome, ok := s.Reply.(*protocol.TxnOutcome); ok && outcome.Committed && indexIn(r.Keys) >= 0 {
			return "commits the transaction, with " + effect(r.Keys[indexIn(r.Keys)])
		}
	case *protocol.FinishTxn:
		if _, ok := s.Reply.(*protocol.Done); ok && indexIn(r.Keys) >= 0 {
			k := r.Keys[indexIn(r.Keys)]
			return fmt.Sprintf("gets the finish of %s, for the lock with stamp %s", effect(k), stamp(k.Stamp))
		}
	}
	return ""
}
