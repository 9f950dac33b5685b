package shardcontroller

import (
	"slices"

	"shardkv/internal/protocol"
)

// maxReceipts is how many of the latest callers are remembered.
const maxReceipts = 16_384

// receipts make a command safe to send twice. Without them a retried Join
// would fail as "already a member", and a delayed Move could undo a later one.
type receipts struct {
	byCaller map[uint64]receipt
	callers  []uint64 // the longest quiet first
}

// A receipt is how a command ended. A ticket is spent by success or by being
// invalid; a command that was only told to wait may be tried again.
type receipt = protocol.CommandRecord

func replay(r receipt) (protocol.Message, error) {
	if r.Refused != "" {
		return nil, &protocol.Refusal{Code: protocol.Invalid, Reason: r.Refused}
	}
	return &protocol.Changed{Number: r.Number}, nil
}

// ticketOf returns the zero RequestID for a command that is harmless to repeat.
func ticketOf(command protocol.Message) protocol.RequestID {
	switch c := command.(type) {
	case *protocol.Join:
		return c.RequestID
	case *protocol.Leave:
		return c.RequestID
	case *protocol.Move:
		return c.RequestID
	case *protocol.Balance:
		return c.RequestID
	case *protocol.Pause:
		return c.RequestID
	case *protocol.Register:
		return c.RequestID
	}
	return protocol.RequestID{}
}

func (r *receipts) find(requestID protocol.RequestID) (receipt, bool) {
	last, known := r.byCaller[requestID.Caller]
	if known && requestID.Seq < last.RequestID.Seq {
		return receipt{Refused: "the caller has made a later request"}, true
	}
	return last, known && requestID.Seq == last.RequestID.Seq
}

func (r *receipts) keep(latest receipt) {
	caller := latest.RequestID.Caller
	if caller == 0 {
		return
	}
	if r.byCaller == nil {
		r.byCaller = map[uint64]receipt{}
	}
	if _, known := r.byCaller[caller]; known {
		r.callers = slices.DeleteFunc(r.callers, func(other uint64) bool { return other == caller })
	}
	r.callers = append(r.callers, caller)
	r.byCaller[caller] = latest
	if len(r.callers) > maxReceipts {
		delete(r.byCaller, r.callers[0])
		r.callers = r.callers[1:]
	}
}
