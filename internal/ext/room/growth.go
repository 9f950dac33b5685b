package room

import (
	"strconv"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/ext/edit"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file says how much room a command needs. Deadlines, locks and the records of
// transactions are never refused, though they count once they are stored.

// longestInteger is the length of the lowest 64-bit number.
const longestInteger = 20

// mostGrowth returns a bound on growth that needs no look at the state. It is 0 for
// a command that is never refused.
func (g *Guard) mostGrowth(command protocol.Message) (most int64) {
	switch c := command.(type) {
	case *protocol.Write:
		switch {
		case c.Op == protocol.Delete || c.Op == protocol.Release || c.KeepsValue:
			return 0
		case len(c.Edit) > 0 && !edit.MayGrow(c.Edit[0]):
			return 0
		case len(c.Edit) > 0:
			return g.cost(1, common.MaxKeyBytes+common.MaxValueBytes) // One SETBIT can do that.
		}
		for i, key := range c.Keys {
			most += g.cost(1, len(key)+len(c.Values[i])+longestInteger)
		}
	case *protocol.LockKeys:
		most = int64(min(c.Bytes, common.MaxTransactionBytes))
		for _, k := range c.Keys {
			if puts(k) {
				most += g.cost(1, len(k.Key))
			}
		}
	case *protocol.CommitTxn:
		for _, k := range c.Keys {
			if puts(k) && c.Txn.Stamp == 0 { // Otherwise it got its room with its locks.
				most += g.cost(1, len(k.Key)+len(k.Value))
			}
		}
	case *protocol.Chunk:
		for _, row := range c.Rows {
			if !c.Last { // The last chunk is small, and clients are waiting for it.
				most += g.cost(1, row.Size())
			}
		}
	}
	return most
}

func puts(k protocol.TxnKey) bool {
	return k.Effect != protocol.NoEffect && k.Effect != protocol.Deletes
}

// newSizes has the length that each row's value will have, or else deleted.
type newSizes map[protocol.RowID]int

const deleted = -1

// growth returns how much more the rows would take after a command, if anything.
func (g *Guard) growth(s ext.State, command protocol.Message) (bytes int64, err error) {
	sizes := newSizes{}
	switch c := command.(type) {
	case *protocol.Write:
		err = sizes.addWrite(s, c)
	case *protocol.LockKeys:
		bytes = int64(min(c.Bytes, common.MaxTransactionBytes))
		err = sizes.addTransaction(s, c.Keys)
	case *protocol.CommitTxn:
		err = sizes.addTransaction(s, c.Keys)
	case *protocol.Chunk:
		for _, row := range c.Rows {
			sizes[row.ID()] = len(row.Value)
		}
	}
	if err != nil || isRetry(s, command) {
		return 0, err
	}
	for id, size := range sizes {
		old, found, err := s.Store().Get(id)
		if err != nil {
			return 0, err
		}
		if found {
			bytes -= g.cost(1, old.Size())
		}
		if size != deleted {
			bytes += g.cost(1, len(id.Key)+size)
		}
	}
	return max(0, bytes), nil
}

// isRetry reports whether the command has been applied before, and only needs its answer.
func isRetry(s ext.State, command protocol.Message) bool {
	var id protocol.RequestID
	var key string
	switch c := command.(type) {
	case *protocol.Write:
		id, key = c.RequestID, c.Keys[0]
	case *protocol.CommitTxn:
		id, key = c.RequestID, c.Txn.Home
	default:
		return false
	}
	_, found, _ := s.Recall(id, s.Config().Placement.Place(key))
	return found
}

func (n newSizes) addWrite(s ext.State, w *protocol.Write) error {
	for i, key := range s.Config().Placement.PlaceAll(w.Keys) {
		if err := s.CheckServed(key); err != nil {
			return err
		}
		id := protocol.RowID{Key: key}
		old, found, err := s.Store().Get(id)
		if err != nil {
			return err
		}
		switch {
		case !w.Condition.Holds(found, old.Tag):
			// It changes nothing.
		case len(w.Edit) > 0:
			v := edit.Value{Exists: found, Text: old.Value}
			edit.Run(protocol.EditOf(w), &v, int64(w.Now))
			if v.Exists {
				n[id] = len(v.Text)
			}
		case w.Op == protocol.Append:
			n[id] = len(old.Value) + len(w.Values[i])
		case w.Op == protocol.Increment:
			a, _ := keyspace.ParseInteger(old.Value)
			b, _ := keyspace.ParseInteger(w.Values[i])
			n[id] = len(strconv.FormatInt(a+b, 10))
		default:
			n[id] = len(w.Values[i])
		}
	}
	return nil
}

func (n newSizes) addTransaction(s ext.State, keys []protocol.TxnKey) error {
	for _, k := range keys {
		id := protocol.RowID{Key: s.Config().Placement.Place(k.Key)}
		if err := s.CheckServed(id.Key); err != nil {
			return err
		}
		if puts(k) {
			n[id] = len(k.Value)
		} else if k.Effect == protocol.Deletes {
			n[id] = deleted
		}
	}
	return nil
}
