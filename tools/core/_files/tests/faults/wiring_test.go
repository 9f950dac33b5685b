package faults

// This file is where extensions would be added to a simulated cluster. The core
// has none, so every program keeps its data in memory.

import (
	"context"
	"math/rand/v2"
	"testing"

	"shardkv/client"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// TestRandomFaults runs a storm for each seed. The flags in random_test.go choose other seeds.
func TestRandomFaults(t *testing.T) { runSeeds(t, 40) }

type settings struct{}

type equipment struct{}

func (*world) startController(_ string, options shardcontroller.Options) (*shardcontroller.Controller, error) {
	return shardcontroller.Start(options)
}

func (*world) startServer(ctx context.Context, _ string, options server.Options) (*server.Server, error) {
	return server.Start(ctx, options)
}

func stormCluster(_ int, _ *rand.Rand, servers []string) (map[string]*machine, settings) {
	return memoryMachines(servers), settings{}
}

func (equipment) stopExtensions() {}
func (equipment) cutPower()       {}

func (*world) allowsMoves() bool      { return true }
func (*world) durableHosts() []string { return nil }
func (*world) beforeStorm()           {}
func (*world) afterStorm()            {}

func (*nemesis) startExtensionCalls(*rand.Rand, *client.ShardKvClient) {}
func (*nemesis) startExtensionFaults(func() *rand.Rand)                {}

func faultPercent(_ simnet.Packet, usual int) int { return usual }

func noteFault(*trace.Journal, simnet.Packet) {}
