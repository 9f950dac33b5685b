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
type receipt = protocol.CommandReceipt

func replay(r receipt) (protocol.Message, error) {
	if r.Refused != "" {
		return nil, &protocol.Refusal{Code: protocol.Invalid, Reason: r.Refused}
	}
	return &protocol.Changed{Number: r.Number}, nil
}

// ticketOf returns the zero Ticket for a command that is harmless to repeat.
func ticketOf(command protocol.Message) protocol.Ticket {
	switch c := command.(type) {
	case *protocol.Join:
		return c.Ticket
	case *protocol.Leave:
		return c.Ticket
	case *protocol.Move:
		return c.Ticket
	case *protocol.Balance:
		return c.Ticket
	case *protocol.Pause:
		return c.Ticket
	case *protocol.Register:
		return c.Ticket
	}
	return protocol.Ticket{}
}

func (r *receipts) find(ticket protocol.Ticket) (receipt, bool) {
	last, known := r.byCaller[ticket.Caller]
	if known && ticket.Seq < last.Ticket.Seq {
		return receipt{Refused: "the caller has made a later request"}, true
	}
	return last, known && ticket.Seq == last.Ticket.Seq
}

func (r *receipts) keep(latest receipt) {
	caller := latest.Ticket.Caller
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
