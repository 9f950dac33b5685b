package edit

import (
	"context"

	"shardkv/internal/ext"
	"shardkv/internal/ext/expiry"
	"shardkv/internal/gateway/reply"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// This file runs an edit at its key's holder. An edit travels as a Write, so it is
// routed, waits for freezes and locks, and applies once, like any other.

type server struct {
	clock     *expiry.Clock
	lifetimes *expiry.Lifetimes
}

// Extension returns a server's hooks.
func Extension(clock *expiry.Clock, lifetimes *expiry.Lifetimes) ext.Extension {
	s := server{clock, lifetimes}
	return ext.Extension{Serve: s.serve, Apply: s.apply}
}

// serve answers an edit that only reads, and logs nothing for it.
func (s server) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		w, isWrite := request.(*protocol.Write)
		if !isWrite || len(w.Edit) == 0 {
			return next(ctx, request)
		}
		if err := w.Check(); err != nil {
			return nil, err
		}
		if operations[w.Edit[0]].effect != reads {
			return next(ctx, request)
		}
		read, err := protocol.Expect[*protocol.Results](next(ctx, &protocol.Read{Config: w.Config, Keys: w.Keys, Bulk: true}))
		if err != nil {
			return nil, err
		}
		found := read.Results[0]
		v := Value{Exists: found.Found, Text: found.Value, Deadline: int64(found.Deadline)}
		return resultsOf(Run(protocol.EditOf(w), &v, int64(s.clock.Now()))), nil
	}
}

func (s server) apply(next ext.Applier) ext.Applier {
	return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
		if w, isWrite := command.(*protocol.Write); isWrite && len(w.Edit) > 0 {
			return s.write(tx, w)
		}
		return next(tx, command)
	}
}

func (s server) write(tx ext.Tx, w *protocol.Write) (protocol.Message, error) {
	key := tx.Config().Placement.Place(w.Keys[0])
	if err := tx.CheckServed(key); err != nil {
		return nil, err
	}
	earlier, isRetry, err := tx.Recall(w.RequestID, key)
	if err != nil {
		return nil, err
	}
	if isRetry {
		return &protocol.Results{Results: []protocol.Result{earlier}, Replay: protocol.OwnRecord}, nil
	}

	s.lifetimes.DeleteIfOverdue(tx, key, w.Now)
	row, found := tx.Get(protocol.RowID{Key: key})
	v := Value{Exists: found, Text: row.Value, Deadline: int64(s.lifetimes.Deadline(tx, key))}
	results := resultsOf(Run(protocol.EditOf(w), &v, int64(w.Now)))
	if v.Changed {
		if v.Exists {
			tx.Put(protocol.Row{Key: key, Value: v.Text, Tag: w.RequestID.Tag()})
		} else {
			tx.Delete(protocol.RowID{Key: key})
		}
		s.lifetimes.SetDeadline(tx, key, uint64(v.Deadline))
	}
	tx.Remember(w.RequestID, key, results.Results[0])
	return results, nil
}

func resultsOf(answer reply.Value) *protocol.Results {
	return &protocol.Results{Results: []protocol.Result{{Value: string(answer.AppendTo(nil, reply.RESP3))}}}
}
