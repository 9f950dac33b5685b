package main

import (
	"cmp"
	"context"

	"shardkv/internal/cli/heap"
	"shardkv/internal/durable/diskstore"
	"shardkv/internal/durable/storage"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
)

// limitMemory keeps the heap tight, and the process near its limit.
func (e *extensions) limitMemory(options *server.Options) {
	available := heap.DefaultLimit()
	diskMemory := diskstore.Memory(options.MaxMemory, available)
	options.MaxMemory = cmp.Or(options.MaxMemory, available)

	leastGrowth := uint64(heap.LeastGrowth)
	if e.data.Dir != "" {
		leastGrowth *= 4 // A log makes several times the garbage.
	}
	pacer := heap.Pace(leastGrowth)
	pacer.StayNear(options.MaxMemory)
	options.Around = rpc.Chain(options.Around, relaxDuringMoves(pacer))
	// Only the data directory knows whether it has a disk store.
	e.data.OpenStore = func(dir string) (storage.DiskStore, error) {
		pacer.StayNear(diskMemory + diskstore.Overhead)
		return diskstore.Opener(diskMemory, options.Logger)(dir)
	}
}

func relaxDuringMoves(pacer *heap.Pacer) rpc.Middleware {
	return func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, arriving := request.(*protocol.Chunk); arriving {
				pacer.Relax(uint64(protocol.Body{Message: request}.Size()))
			}
			return next(ctx, request)
		}
	}
}
