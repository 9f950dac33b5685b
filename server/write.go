package server

import (
	"shardkv/common"
	"shardkv/internal/protocol"
)

func (s *state) write(w *protocol.Write) (protocol.Message, error) {
	keys := s.part.Placement.PlaceAll(w.Keys)
	if err := s.admit(keys); err != nil {
		return nil, err
	}
	results := make([]protocol.Result, len(keys))
	replay, err := s.writeOnce(w, keys, results)
	if err != nil {
		return nil, err
	}
	return &protocol.Results{Results: results, Replay: replay}, nil
}

// writeOnce applies w to each key that its ticket has not been applied to
// before, here or at an earlier holder, and fills in the results.
func (s *state) writeOnce(w *protocol.Write, keys []string, results []protocol.Result) (replay protocol.Replay, err error) {
	earlier, origin, err := s.receipts.find(w.RequestID)
	if err != nil {
		return replay, err
	}
	for i, key := range keys {
		if result, applied := earlier[key]; applied {
			results[i], replay = result, origin
			continue
		}
		results[i] = s.writeKey(w, protocol.Row{Key: key, Value: w.Values[i], Tag: w.RequestID.Tag()})
		s.noteChange(key, w.RequestID.Caller)
	}
	s.receipts.merge(protocol.DedupRecord{RequestID: w.RequestID, Lifetime: receiptLifetime, Keys: keys, Results: results}, protocol.OwnRecord)
	return replay, nil
}

// writeKey checks the condition and writes in one step, under the state's lock.
func (s *state) writeKey(w *protocol.Write, item protocol.Row) (result protocol.Result) {
	var old protocol.Row
	if w.Op == protocol.Put && w.Condition == nil {
		old, result.Found = s.store.put(item) // The common case needs only one search.
	} else if old, result.Found = s.store.get(item.Key); !w.Condition.Holds(result.Found, old.Tag) {
		result.Obstacle = protocol.ConditionFailed
	} else {
		s.change(w.Op, old, item, &result)
	}
	if w.WantOld {
		result.Value, result.Tag = old.Value, old.Tag
	}
	return result
}

func (s *state) change(op protocol.Op, old, item protocol.Row, result *protocol.Result) {
	switch op {
	case protocol.Put:
		s.store.put(item)
	case protocol.Delete:
		s.store.delete(item.Key)
	case protocol.Append:
		if result.Size = uint64(len(old.Value) + len(item.Value)); result.Size > common.MaxValueBytes {
			result.Obstacle = protocol.TooLarge
		} else {
			s.store.extend(old.Value, item)
		}
	case protocol.Increment:
		s.increment(old, item, result)
	case protocol.Release: // It only replaces the receipt.
	}
}
