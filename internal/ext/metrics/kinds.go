package metrics

import (
	"errors"

	"shardkv/internal/protocol"
)

// A kind is a class of a member's requests.
type kind uint8

const (
	otherKind kind = iota
	raftKind
	readKind
	writeKind
	scanKind
	transactionKind
	followKind
	transferKind
	queryKind
	adminKind
	pollKind
	handoffKind
)

var kinds = [...]struct {
	name     string
	programs Program
}{
	otherKind:       {"other", Server | Controller},
	raftKind:        {"raft", Server | Controller},
	readKind:        {"read", Server},
	writeKind:       {"write", Server},
	scanKind:        {"scan", Server},
	transactionKind: {"transaction", Server},
	followKind:      {"follow", Server},
	transferKind:    {"transfer", Server},
	queryKind:       {"query", Controller},
	adminKind:       {"admin", Controller},
	pollKind:        {"poll", Controller},
	handoffKind:     {"handoff", Controller},
}

func kindOf(request protocol.Message) kind {
	switch request.(type) {
	case *protocol.Read:
		return readKind
	case *protocol.Write:
		return writeKind
	case *protocol.Scan, *protocol.Count, *protocol.Dump, *protocol.Cut, *protocol.ReadCut:
		return scanKind
	case protocol.TxnRequest:
		return transactionKind
	case *protocol.Follow:
		return followKind
	case *protocol.Chunk:
		return transferKind
	case *protocol.Query, *protocol.QueryStatus:
		return queryKind
	case *protocol.Join, *protocol.Leave, *protocol.Move, *protocol.Balance:
		return adminKind
	case *protocol.Poll, *protocol.CheckIn, *protocol.Register:
		return pollKind
	case *protocol.Begin, *protocol.Commit, *protocol.Abort:
		return handoffKind
	case protocol.LogRequest:
		return raftKind
	}
	return otherKind
}

func outcomeOf(err error) Outcome {
	if err == nil {
		return OK
	}
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok {
		return Unknown
	}
	switch refusal.Code {
	case protocol.Invalid:
		return Invalid
	case protocol.NotHeld, protocol.Stale, protocol.NotLeader, protocol.UseBulkLane:
		return Redirected
	case protocol.WrongCluster, protocol.Expelled:
		return Denied
	case protocol.Uncertain:
		return Unknown
	}
	return Unavailable
}
