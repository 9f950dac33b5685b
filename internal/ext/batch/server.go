package batch

import (
	"context"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// Extension makes host answer batches.
func Extension(host ext.Host) ext.Extension {
	serve := func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			// A batch never waits for a poll or a freeze, which may concern only one
			// of its calls. If it is refused, each call comes again alone.
			if calls := protocol.Calls(request); calls > 1 {
				return host.ServeNow(ctx, request, calls)
			}
			return next(ctx, request)
		}
	}
	apply := func(next ext.Applier) ext.Applier {
		return func(tx ext.Tx, command protocol.Message) (protocol.Message, error) {
			if w, isWrite := command.(*protocol.Write); isWrite && w.Op == protocol.PutEach {
				return putEach(tx, w)
			}
			return next(tx, command)
		}
	}
	return ext.Extension{Serve: serve, Apply: apply}
}

// putEach makes each Put under its own request ID, just as if it had come alone.
func putEach(tx ext.Tx, batch *protocol.Write) (protocol.Message, error) {
	keys := tx.Config().Placement.PlaceAll(batch.Keys)
	if err := tx.CheckServed(keys...); err != nil {
		return nil, err
	}
	reply := &protocol.Results{Results: make([]protocol.Result, len(keys))}
	put := &protocol.Write{Op: protocol.Put}
	for i, requestID := range batch.RequestIDs {
		put.RequestID, put.Values = requestID, batch.Values[i:i+1]
		// The key gets a slice of its own, or its deduplication record would keep
		// all the others in memory.
		own, err := tx.WriteOnce(put, []string{keys[i]})
		if err != nil {
			continue // The caller has gone on to a later write, so it is not listening.
		}
		reply.Results[i] = own.Results[0]
	}
	return reply, nil
}
