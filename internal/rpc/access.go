package rpc

import (
	"reflect"

	"shardkv/internal/protocol"
)

// openToClients reports whether the holder of a client's certificate may send
// request. Whatever is not listed passes only between servers and controllers.
func openToClients(request protocol.Message) bool {
	switch request := request.(type) {
	case *protocol.Read, *protocol.Write, *protocol.Count, *protocol.Scan, *protocol.Dump, *protocol.QueryKeyStats,
		*protocol.Query, *protocol.QueryStatus, *protocol.QuerySurvey, *protocol.QueryPlan, *protocol.Inspect, *protocol.Watch,
		*protocol.Join, *protocol.Move, *protocol.Balance, *protocol.Rebalance, *protocol.Pause:
		return true
	case *protocol.Leave:
		return request.ID == 0 // With an ID, it is the server's own word.
	}
	return false
}

func refuseClient(request protocol.Message) *protocol.Refusal {
	return protocol.Refuse(protocol.Invalid, "a client's certificate cannot act as a server's: this %s needs node.crt and node.key", reflect.TypeOf(request).Elem().Name())
}
