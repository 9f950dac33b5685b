// Package heap paces Go's collector for a program whose memory is mostly data.
//
// By default the heap doubles between collections. That wastes half of a large
// store's memory, and collects a small one hundreds of times a second.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow between collections by the larger of these.
const (
	leastGrowthBytes   = 8 << 20
	leastGrowthPercent = 15

	// The collector scales this floor of its own by the percentage too.
	runtimeFloorBytes = 4 << 20
)

// Pace adjusts the collector after each of its runs, unless GOGC is set.
func Pace() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

func adjust(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
	// This is garbage at once, so the next collection calls again. It has a
	// pointer because tiny objects without one are freed only in groups.
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

func percentFor(liveBytes uint64) int {
	return max(leastGrowthPercent, int(100*leastGrowthBytes/max(liveBytes, runtimeFloorBytes)))
}
