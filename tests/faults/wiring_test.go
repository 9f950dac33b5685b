package faults

// This file adds the extensions to a simulated cluster. "make core" replaces it
// with one that adds none, so no other core file may name an extension.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/balance/balancer"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simdisk"
	"shardkv/internal/sim/simnet"
	"shardkv/internal/sim/trace"
	"shardkv/server"
	"shardkv/shardcontroller"
)

// settings are the options that a world's programs start with.
type settings struct {
	virtualNodes int // above 0 for hash placement
	capacity     int
	shrink       bool
	maxMemory    map[string]int64 // by host
	freeDisk     *atomic.Int64    // of every server with a drive; nil for no limit
	dynamic      bool
	pinTime      time.Duration
	workload     workload // of a storm, beside the plain calls
	// onDiskStore, if it is set, says which of the servers with a disk keep their rows there.
	onDiskStore func(host string) bool
	// clockAtBoot, if it is set, says how far ahead a server's wall clock is when it starts.
	clockAtBoot func(host string) time.Duration
}

// equipment is what a machine has beside its program.
type equipment struct {
	drive     *simdisk.Drive // outlives the program
	members   []string
	replace   string
	addVia    []string
	movedFrom string
	leaving   bool // It is being removed from its group.
	balancer  *balancer.Balancer
	failure   error // why its log gave up
}

func (w *world) startController(host string, options shardcontroller.Options) (*shardcontroller.Controller, error) {
	options.Log = w.logOn(host, func(error) {})
	if w.virtualNodes > 0 {
		options.Placement = "hash"
		options.VirtualNodes = w.virtualNodes
	}
	b := balancer.Start(balancer.Options{Dynamic: w.dynamic, PinTime: w.pinTime, Logger: options.Logger})
	w.change(host, func(m *machine) { m.balancer = b })
	options.Around = b.Middleware
	return shardcontroller.Start(options)
}

func (w *world) startServer(ctx context.Context, host string, options server.Options) (*server.Server, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	options.Log = withFreeDisk(w.logOn(host, giveUp), w.freeDisk)
	options.Group = name(w.machine(host).owner)
	options.Capacity, options.Shrink = w.capacity, w.shrink
	options.MaxMemory = w.maxMemory[host]
	if w.clockAtBoot != nil {
		w.net.SetClock(host, w.clockAtBoot(host))
	}
	return server.Start(ctx, options)
}

// stopExtensions stops what runs beside the program.
func (e equipment) stopExtensions() {
	if e.balancer != nil {
		e.balancer.Close()
	}
}

// cutPower loses what the machine has not yet synced.
func (e equipment) cutPower() {
	if e.drive != nil {
		e.drive.Crash()
	}
}

// stormCluster chooses what the cluster of one seed is made of.
func stormCluster(seed int, random *rand.Rand, servers []string) (map[string]*machine, settings) {
	options := settings{dynamic: seed%3 == 0, pinTime: 500 * time.Millisecond}
	if seed%5 == 4 {
		options.virtualNodes = 4
	}
	machines := randomLayout(random, servers).machines()
	options.chooseWorkload(random)
	if seed%7 < 2 {
		// With an odd seed, a group's members have different stores.
		options.onDiskStore = func(host string) bool { return seed%2 == 0 || !strings.HasSuffix(host, "2") }
	}
	return machines, options
}

// allowsMoves reports whether an operator may move a shard. On a ring, nobody may.
func (w *world) allowsMoves() bool { return w.virtualNodes == 0 }

func (w *world) durableHosts() []string {
	return slices.DeleteFunc(w.hosts(), func(host string) bool { return w.machine(host).drive == nil })
}

func (w *world) beforeStorm() {
	require.NoError(w.t, w.landmarkCaller().Put(w.t.Context(), landmarks, landmarks))
	if w.workload != nil {
		w.net.SetTap(w.noteRarePackets)
		w.workload.prepare(w)
	}
}

// afterStorm pauses the balancer, so that the cluster can come to rest. Then it
// checks the workload, which must leave nothing behind.
func (w *world) afterStorm() {
	if w.dynamic {
		require.NoError(w.t, w.remote().Pause(w.within(time.Minute), true))
	}
	for _, key := range landmarks {
		_, _ = w.landmarkCaller().GetItem(w.within(time.Second), key) // The checker judges the answer.
	}
	if w.workload != nil {
		w.wait()
		w.awaitOnlyValues(10 * time.Second)
		w.workload.check(w)
	}
}

func (n *nemesis) startExtensionCalls(random *rand.Rand, c *client.ShardKvClient) {
	n.repeat(random, time.Second, func(random *rand.Rand) { n.world.checkScan(c, random) })
}

func (n *nemesis) startExtensionFaults(newRandom func() *rand.Rand) {
	if n.world.workload != nil {
		n.world.workload.start(n, newRandom)
	}
	if n.world.dynamic {
		n.joinHoldings(newRandom())
	}
	if len(n.durable) == 0 {
		return
	}
	n.repeat(newRandom(), 2500*time.Millisecond, n.crash)
	n.repeat(newRandom(), 8*time.Second, n.failSync)
	if newRandom().IntN(3) == 0 {
		// This is instead of a wipe, because an empty member gives up if it meets a stranger.
		n.repeat(newRandom(), 3*time.Second, n.stranger)
		return
	}
	if newRandom().IntN(3) == 0 {
		// This too is instead of a wipe, which needs the group to keep its size.
		n.repeat(newRandom(), 3*time.Second, n.resize)
		return
	}
	wiped := false
	n.repeat(newRandom(), 20*time.Second, func(random *rand.Rand) {
		// A group of three survives the loss of one disk, not of two.
		if !wiped {
			wiped = n.wipe(random)
		}
	})
}

// faultPercent returns how many in a hundred of such packets are mistreated.
func faultPercent(packet simnet.Packet, usual int) int {
	if _, ok := packet.Request.(*protocol.RaftBatch); ok {
		return min(usual, 1) // They are so many that more would be a partition.
	}
	return usual
}

// noteFault hears of each packet that is mistreated.
func noteFault(story *trace.Journal, packet simnet.Packet) {
	if protocol.Calls(packet.Request) > 1 {
		story.Note("network", "batch-struck", fmt.Sprintf("a batch between %s and %s is lost, cut or late", packet.From, packet.To))
	}
}
