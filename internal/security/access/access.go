// Package access keeps the holder of a client's certificate from acting as a
// server or a controller, and that of a data certificate from running the cluster.
// Both lists say what is allowed, so a new kind of request starts out refused.
package access

import (
	"context"
	"reflect"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
)

// Check is the rpc.Middleware that refuses a client the requests that only pass
// between servers and controllers, and a data certificate all but openToData.
func Check(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if openToData(request) {
			return next(ctx, request)
		}
		switch role := mtls.PeerRole(ctx); {
		case role == mtls.Data:
			return nil, protocol.Refuse(protocol.Invalid, "this certificate is limited to data; for cluster commands, give --certs-dir a directory with client.crt and client.key")
		case role == mtls.Client && !openToOperators(request):
			return nil, protocol.Refuse(protocol.Invalid, "a client's certificate cannot act as a server's: this %s needs node.crt and node.key", reflect.TypeOf(request).Elem().Name())
		}
		return next(ctx, request)
	}
}

// openToData is what it takes to find keys, and to read and write them.
func openToData(request protocol.Message) bool {
	switch request.(type) {
	case *protocol.Read, *protocol.Write, *protocol.Count, *protocol.Scan, *protocol.Follow,
		*protocol.LockKeys, *protocol.CommitTxn, *protocol.FinishTxn, *protocol.QueryTxn, *protocol.EndTxn,
		*protocol.Query, *protocol.QueryStatus, *protocol.QueryUpgrade, *protocol.Watch, *protocol.WatchMembers:
		return true
	}
	return false
}

// openToOperators is what a client's certificate may ask besides openToData.
func openToOperators(request protocol.Message) bool {
	switch request := request.(type) {
	case *protocol.Dump, *protocol.Cut, *protocol.ReadCut,
		*protocol.QueryKeyStats, *protocol.QuerySurvey, *protocol.QueryPlan, *protocol.Inspect,
		*protocol.Join, *protocol.Move, *protocol.Balance, *protocol.Rebalance, *protocol.Pause,
		*protocol.Upgrade, *protocol.RemoveMember:
		return true
	case *protocol.Leave:
		return request.ID == 0 // With an ID, the request claims to come from the server itself.
	}
	return false
}
