package shardcontroller

import (
	"slices"

	"shardkv/internal/protocol"
)

// maxDedupRecords is how many of the latest callers are remembered.
const maxDedupRecords = 16_384

// A dedupTable has how each caller's latest command ended, which makes a command
// safe to send twice. Without it a retried Join would fail as "already a member",
// and a delayed Move could undo a later one.
type dedupTable struct {
	byCaller map[uint64]protocol.CommandRecord
	callers  []uint64 // The one that has been quiet longest is first.
}

func (d *dedupTable) find(id protocol.RequestID) (earlier protocol.CommandRecord, repeated bool) {
	last, known := d.byCaller[id.Caller]
	if known && id.Seq < last.RequestID.Seq {
		return protocol.CommandRecord{Refused: "the caller has made a later request"}, true
	}
	return last, known && id.Seq == last.RequestID.Seq
}

func (d *dedupTable) keep(latest protocol.CommandRecord) {
	caller := latest.RequestID.Caller
	if caller == 0 {
		return
	}
	if d.byCaller == nil {
		d.byCaller = map[uint64]protocol.CommandRecord{}
	}
	if _, known := d.byCaller[caller]; known {
		d.callers = slices.DeleteFunc(d.callers, func(other uint64) bool { return other == caller })
	}
	d.callers = append(d.callers, caller)
	d.byCaller[caller] = latest
	if len(d.callers) > maxDedupRecords {
		delete(d.byCaller, d.callers[0])
		d.callers = d.callers[1:]
	}
}

func replyFrom(r protocol.CommandRecord) (protocol.Message, error) {
	if r.Refused != "" {
		return nil, &protocol.Refusal{Code: protocol.Invalid, Reason: r.Refused}
	}
	return &protocol.Changed{Number: r.Number}, nil
}
