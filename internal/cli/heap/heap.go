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
	"sync"
	"time"
)

const (
	// LeastGrowth is the usual argument of Pace.
	LeastGrowth = 8 << 20
	// A large heap may grow by this much between collections.
	leastGrowthPercent = 15
	// The collector scales this floor of its own by the percentage too.
	runtimeFloorBytes = 4 << 20

	// After Relax it may grow by this much more, for this long.
	relaxedBytes = 256 << 20
	relaxedTime  = 2 * time.Second
)

// A Pacer adjusts the collector after each of its runs. A program needs one at most.
type Pacer struct {
	leastGrowth uint64

	mu      sync.Mutex
	relaxed *time.Timer // nil unless it is
}

// Pace starts a Pacer, which lets even a small heap grow by leastGrowth bytes
// between collections. If GOGC is set, it does nothing.
func Pace(leastGrowth uint64) *Pacer {
	p := &Pacer{leastGrowth: leastGrowth}
	p.afterCollection()
	return p
}

// Relax is for a burst of data that is here to stay, such as a move. Collecting
// in the midst of it would free little, and slow it down severalfold.
func (p *Pacer) Relax() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.relaxed != nil {
		p.relaxed.Reset(relaxedTime)
		return
	}
	p.relaxed = time.AfterFunc(relaxedTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.relaxed = nil
		p.adjust()
	})
	p.adjust()
}

func (p *Pacer) afterCollection() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adjust()
	// This is garbage at once, so the next collection calls again. It has a
	// pointer because tiny objects without one are freed only in groups.
	runtime.AddCleanup(new(*byte), (*Pacer).afterCollection, p)
}

func (p *Pacer) adjust() {
	if os.Getenv("GOGC") == "" {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(percentFor(live[0].Value.Uint64(), p.leastGrowth, p.relaxed != nil))
	}
}

func percentFor(liveBytes, leastGrowth uint64, relaxed bool) int {
	liveBytes = max(liveBytes, runtimeFloorBytes)
	growth := max(leastGrowth, liveBytes*leastGrowthPercent/100)
	if relaxed {
		growth += relaxedBytes
	}
	return int((100*growth + liveBytes/2) / liveBytes)
}
