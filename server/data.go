package server

import (
	"math"
	"strconv"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// This file is what reads and writes do to the state.

func (s *state) read(r *protocol.Read) (protocol.Message, error) {
	keys := s.config.Placement.PlaceAll(r.Keys)
	if err := s.checkServed(keys); err != nil {
		return nil, err
	}
	results := make([]protocol.Result, len(keys))
	size := 0
	for i, key := range keys {
		row, found, err := s.store.Get(protocol.RowID{Key: key})
		if err != nil {
			return nil, err
		}
		results[i] = protocol.Result{Found: found, Tag: row.Tag}
		if r.Bare {
			results[i].Size = uint64(len(row.Value))
		} else {
			results[i].Value = row.Value
		}
		size += len(r.Keys[i]) + len(results[i].Value)
	}
	if err := r.CheckReply(size); err != nil {
		return nil, err
	}
	return &protocol.Results{Results: results}, nil
}

// write changes all of its keys or none: it checks every key before it writes one.
func (s *state) write(w *protocol.Write) (protocol.Message, error) {
	keys := s.config.Placement.PlaceAll(w.Keys)
	if err := s.checkServed(keys); err != nil {
		return nil, err
	}
	results, err := s.writeOnce(w, keys)
	if err != nil {
		return nil, err
	}
	return &results, nil
}

// writeOnce applies w to each key that it has not been applied to before, here
// or at an earlier holder. For the other keys it repeats the first answer.
func (s *state) writeOnce(w *protocol.Write, keys []string) (protocol.Results, error) {
	earlier, origin, err := s.dedup.find(w.RequestID)
	if err != nil {
		return protocol.Results{}, err
	}
	reply := protocol.Results{Results: make([]protocol.Result, len(keys))}
	for i, key := range keys {
		if result, applied := earlier[key]; applied {
			reply.Results[i], reply.Replay = result, origin
			continue
		}
		row := protocol.Row{Key: key, Value: w.Values[i], Tag: w.RequestID.Tag()}
		reply.Results[i] = s.writeKey(w, row)
		s.noteChange(row.ID(), w.RequestID.Caller)
	}
	record := protocol.DedupRecord{RequestID: w.RequestID, Lifetime: dedupLifetime, Keys: keys, Results: reply.Results}
	s.dedup.merge(record, protocol.OwnRecord)
	return reply, nil
}

// writeKey does to one key what w asks for. row has the value that came with w.
func (s *state) writeKey(w *protocol.Write, row protocol.Row) (result protocol.Result) {
	var old protocol.Row
	if w.Op == protocol.Put && w.Condition == nil {
		old, result.Found = s.batch.Put(row) // The common case needs only one search.
	} else {
		old, result.Found = s.batch.Get(row.ID())
		if w.Condition.Holds(result.Found, old.Tag) {
			s.change(w.Op, old, row, &result)
		} else {
			result.Obstacle = protocol.ConditionFailed
		}
	}
	if w.WantOld {
		result.Value, result.Tag = old.Value, old.Tag
	}
	return result
}

func (s *state) change(op protocol.Op, old, row protocol.Row, result *protocol.Result) {
	switch op {
	case protocol.Put:
		s.batch.Put(row)
	case protocol.Delete:
		s.batch.Delete(row.ID())
	case protocol.Append:
		result.Size = uint64(len(old.Value) + len(row.Value))
		if result.Size > common.MaxValueBytes {
			result.Obstacle = protocol.TooLarge
			return
		}
		s.batch.Append(row)
	case protocol.Increment:
		if !result.Found {
			old.Value = "0"
		}
		row.Value, result.Obstacle = addDecimals(old.Value, row.Value)
		if result.Obstacle == protocol.NoObstacle {
			s.batch.Put(row)
			result.Value = row.Value
		}
	case protocol.Release:
		// Its only effect is to replace the caller's deduplication record.
	}
}

func addDecimals(first, second string) (sum string, obstacle protocol.Obstacle) {
	a, aIsInteger := keyspace.ParseInteger(first)
	b, bIsInteger := keyspace.ParseInteger(second)
	if !aIsInteger || !bIsInteger {
		return "", protocol.NotInteger
	}
	tooHigh := b > 0 && a > math.MaxInt64-b
	tooLow := b < 0 && a < math.MinInt64-b
	if tooHigh || tooLow {
		return "", protocol.Overflow
	}
	return strconv.FormatInt(a+b, 10), protocol.NoObstacle
}
