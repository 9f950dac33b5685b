package main

import (
	"context"

	"shardkv/internal/cli/heap"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// paceHeap keeps the heap tight, except while a move is arriving.
func paceHeap(durable bool, maxMemory int64) rpc.Middleware {
	leastGrowth := uint64(heap.LeastGrowth)
	if durable {
		leastGrowth *= 4 // A log makes several times the garbage.
	}
	pacer := heap.Pace(leastGrowth)
	pacer.StayNear(maxMemory)
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, arriving := request.(*protocol.Chunk); arriving {
				pacer.Relax(uint64(protocol.Body{Message: request}.Size()))
			}
			return next(ctx, request)
		}
	}
}
