package main

import (
	"context"

	"shardkv/internal/heap"
	"shardkv/internal/link"
	"shardkv/internal/protocol"
)

// paceHeap keeps the heap tight, except while a move is arriving.
func paceHeap(next link.Handler) link.Handler {
	pacer := heap.Pace()
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if _, arriving := request.(*protocol.Chunk); arriving {
			pacer.Relax()
		}
		return next(ctx, request)
	}
}
