package server

import (
	"context"
	"slices"
	"time"

	"shardkv/internal/protocol"
)

// A client that gets no reply cannot know whether its write was applied, so it
// sends the write again. This file keeps the second copy from being applied too.
//
// The records move with their keys. Otherwise this could happen:
//
//  1. Server A applies an Append, and the reply is lost.
//  2. The key moves to server B.
//  3. The client sends the Append again, now to B, and B appends a second time.

// A record lasts ten minutes, and a client retries for one minute at most. The
// state may not read a clock, so the time is counted in logged steps.
const (
	dedupAgeStep  = 10 * time.Second
	dedupLifetime = uint64(10 * time.Minute / dedupAgeStep)
	// A large record is cut down to its request ID after this many steps.
	largeRecordAge = uint64(2 * time.Minute / dedupAgeStep)
)

// A dedupTable has each caller's latest write. A caller has only one write in
// flight, so one record is enough. The slices in a record are never changed.
type dedupTable map[uint64]dedupEntry

type dedupEntry struct {
	protocol.DedupRecord
	origin protocol.Replay
}

// find returns the results of the keys that a request has been applied to already.
func (d dedupTable) find(id protocol.RequestID) (map[string]protocol.Result, protocol.Replay, error) {
	last, known := d[id.Caller]
	if !known || last.RequestID.Seq < id.Seq {
		return nil, protocol.FirstTime, nil
	}
	if last.RequestID.Seq > id.Seq {
		// The network has delayed this copy. Applying it could undo the later write.
		return nil, protocol.FirstTime, protocol.Refuse(protocol.Invalid, "the caller has made a later write")
	}
	return last.resultsByKey(), last.origin, nil
}

func (e dedupEntry) resultsByKey() map[string]protocol.Result {
	results := make(map[string]protocol.Result, len(e.Keys))
	for i, key := range e.Keys {
		results[key] = e.Results[i]
	}
	return results
}

// merge adds a record. If the table has one for that caller, the newer record
// wins. Records of the same request are merged, because the keys of one MultiPut
// may have been written at several servers.
func (d dedupTable) merge(next protocol.DedupRecord, origin protocol.Replay) {
	caller := next.RequestID.Caller
	last, known := d[caller]
	if !known || last.RequestID.Seq < next.RequestID.Seq {
		d[caller] = dedupEntry{next, origin}
		return
	}
	if last.RequestID.Seq > next.RequestID.Seq {
		return
	}
	// Clip makes append copy the slices, which a move may be reading without the lock.
	last.Keys, last.Results = slices.Clip(last.Keys), slices.Clip(last.Results)
	have := last.resultsByKey()
	for i, key := range next.Keys {
		if _, ok := have[key]; !ok {
			last.Keys = append(last.Keys, key)
			last.Results = append(last.Results, next.Results[i])
		}
	}
	last.Lifetime = max(last.Lifetime, next.Lifetime)
	d[caller] = last
}

// age takes one step from every record's lifetime, and drops those that have none left.
func (d dedupTable) age() {
	for caller, last := range d {
		if last.Lifetime == 0 {
			delete(d, caller)
			continue
		}
		last.Lifetime--
		d[caller] = last
	}
}

// ageDedupRecords is the background task that logs the steps.
func (s *Server) ageDedupRecords(ctx context.Context) {
	ticker := time.NewTicker(dedupAgeStep)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = s.log.Propose(ctx, &protocol.AgeDedupRecords{}) // A missed step only keeps the records longer.
			for _, release := range s.machine.dueReleases() {
				_, _ = s.log.Propose(ctx, release)
			}
		case <-ctx.Done():
			return
		}
	}
}

// dueReleases returns a command for each large record whose caller can no longer
// be retrying. The command counts as the caller's next write, and has no keys. So
// it replaces the record, and a late copy of the old write is still refused.
func (m *machine) dueReleases() (releases []*protocol.Write) {
	m.view(func(s *state) {
		for _, last := range s.dedup {
			if last.Lifetime <= dedupLifetime-largeRecordAge && last.Large() {
				next := protocol.RequestID{Caller: last.RequestID.Caller, Seq: last.RequestID.Seq + 1}
				releases = append(releases, &protocol.Write{RequestID: next, Op: protocol.Release})
			}
		}
	})
	return releases
}
