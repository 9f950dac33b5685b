// Package access keeps the holder of a client's certificate from acting as a
// server or a controller.
package access

import (
	"context"
	"reflect"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
)

// Check is the rpc.Middleware that refuses a client the requests that only pass
// between servers and controllers.
func Check(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if !openToClients(request) && mtls.FromClient(ctx) {
			return nil, protocol.Refuse(protocol.Invalid, "a client's certificate cannot act as a server's: this %s needs node.crt and node.key", reflect.TypeOf(request).Elem().Name())
		}
		return next(ctx, request)
	}
}

func openToClients(request protocol.Message) bool {
	switch request := request.(type) {
	case *protocol.Read, *protocol.Write, *protocol.Count, *protocol.Scan, *protocol.Dump, *protocol.QueryKeyStats,
		*protocol.Query, *protocol.QueryStatus, *protocol.QuerySurvey, *protocol.QueryPlan, *protocol.Inspect, *protocol.Watch,
		*protocol.Join, *protocol.Move, *protocol.Balance, *protocol.Rebalance, *protocol.Pause,
		*protocol.LockKeys, *protocol.CommitTxn, *protocol.FinishTxn, *protocol.QueryTxn, *protocol.EndTxn, *protocol.Follow,
		*protocol.QueryUpgrade, *protocol.Upgrade:
		return true
	case *protocol.Leave:
		return request.ID == 0 // With an ID, the request claims to come from the server itself.
	}
	return false
}
