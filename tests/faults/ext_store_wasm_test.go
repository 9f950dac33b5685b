package faults

import (
	"shardkv/internal/durable/raftlog"
	"shardkv/internal/replica"
	"shardkv/internal/sim/simdisk"
)

// Pebble does not build for WebAssembly, so a replay runs every server on the memory store.

const hasDiskStore = false

func withDiskStore(options raftlog.Options, _ *simdisk.Drive) replica.Opener {
	return raftlog.Opener(options)
}
