package server

import (
	"slices"
	"time"

	"shardkv/internal/protocol"
)

// A receipt lasts ten minutes, counted in logged steps, and a client retries
// for one at most.
const (
	receiptAgeStep  = 10 * time.Second
	receiptLifetime = uint64(10 * time.Minute / receiptAgeStep)
)

// receipts has each caller's latest write. A receipt's slices never change.
type receipts map[uint64]receipt

type receipt struct {
	protocol.DedupRecord
	origin protocol.Replay
}

// find returns what ticket has done already, by key.
func (r receipts) find(requestID protocol.RequestID) (map[string]protocol.Result, protocol.Replay, error) {
	last, known := r[requestID.Caller]
	if !known || last.RequestID.Seq < requestID.Seq {
		return nil, protocol.FirstTime, nil
	}
	if last.RequestID.Seq > requestID.Seq {
		return nil, protocol.FirstTime, protocol.Refuse(protocol.Invalid, "the caller has made a later write")
	}
	return last.byKey(), last.origin, nil
}

func (r receipt) byKey() map[string]protocol.Result {
	results := make(map[string]protocol.Result, len(r.Keys))
	for i, key := range r.Keys {
		results[key] = r.Results[i]
	}
	return results
}

// merge keeps the receipt with the higher number. Equal ones unite, since the
// keys of one MultiPut may have been applied at several servers.
func (r receipts) merge(next protocol.DedupRecord, origin protocol.Replay) {
	last, known := r[next.RequestID.Caller]
	switch {
	case !known || last.RequestID.Seq < next.RequestID.Seq:
		last = receipt{next, origin}
	case last.RequestID.Seq == next.RequestID.Seq:
		have := last.byKey()
		last.Keys, last.Results = slices.Clip(last.Keys), slices.Clip(last.Results)
		for i, key := range next.Keys {
			if _, ok := have[key]; !ok {
				last.Keys, last.Results = append(last.Keys, key), append(last.Results, next.Results[i])
			}
		}
		last.Lifetime = max(last.Lifetime, next.Lifetime)
	}
	r[next.RequestID.Caller] = last
}

func receiptBytes(r protocol.DedupRecord) (size int) {
	for i, key := range r.Keys {
		size += len(key) + len(r.Results[i].Value)
	}
	return size
}

func (r receipts) age() {
	for caller, last := range r {
		if last.Lifetime == 0 {
			delete(r, caller)
			continue
		}
		last.Lifetime--
		r[caller] = last
	}
}
