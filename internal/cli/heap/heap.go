// Package heap paces Go's collector for a program whose memory is mostly data.
//
// By default the heap doubles between collections. That wastes half of a large
// store's memory, and collects a small one hundreds of times a second.
package heap

import (
	"math/bits"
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

	// The runtime's limit does not count the program's code.
	programBytes = 8 << 20
	// It does count this much for stacks, the runtime's own tables and a little garbage.
	runtimeBytes = 12 << 20

	// A burst has ended when no data has arrived for this long.
	burstPause = 2 * time.Second
	// During a burst the heap may grow further, by this many times what has arrived.
	burstFactor = 16
	// That allowance is at most this, or the live heap if that is larger.
	largeAllowance = 256 << 20
)

// A Pacer adjusts the collector after each of its runs. A program needs one at most.
type Pacer struct {
	leastGrowth uint64

	mu       sync.Mutex
	target   uint64 // for all of the process's memory, or 0
	burst    burst
	burstEnd *time.Timer // nil outside a burst
	settling settling
}

// A burst is data that keeps arriving. The zero burst allows nothing.
type burst struct {
	arrivedBytes uint64
	memoryLimit  uint64 // the most that the process could use when the burst began
}

// allowance returns how much further the heap may grow between collections.
func (b burst) allowance(liveBytes uint64) uint64 {
	// The heap is not all that a process needs, so most of the spare memory stays spare.
	spare := b.memoryLimit - min(b.memoryLimit, liveBytes)
	return min(burstFactor*b.arrivedBytes, max(largeAllowance, liveBytes), spare/4)
}

// Pace starts a Pacer, which lets even a small heap grow by leastGrowth bytes
// between collections. If GOGC is set, it does nothing.
func Pace(leastGrowth uint64) *Pacer {
	p := &Pacer{leastGrowth: leastGrowth}
	p.afterCollection()
	return p
}

// StayNear makes the collector run as often as it must, to keep the process near so many bytes.
func (p *Pacer) StayNear(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = uint64(bytes)
	p.adjust()
}

// Relax is told of each part of a burst of data that is here to stay, such as a
// move. Collecting in the midst of it would free little, and slow it down severalfold.
func (p *Pacer) Relax(arrivedBytes uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.burstEnd == nil {
		p.burst.memoryLimit = memoryLimit(os.DirFS("/"), liveHeap())
		p.burstEnd = time.AfterFunc(burstPause, p.endBurst)
	}
	p.burstEnd.Reset(burstPause)
	before := p.burst.arrivedBytes
	p.burst.arrivedBytes += arrivedBytes
	// An adjustment stops every goroutine for a moment, so it waits for a doubling.
	if bits.Len64(p.burst.arrivedBytes) > bits.Len64(before) {
		p.adjust()
	}
}

func (p *Pacer) endBurst() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.burst, p.burstEnd = burst{}, nil
	p.adjust()
}

func (p *Pacer) afterCollection() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adjust()
	p.noticeGrowth()
	// This is garbage at once, so the next collection calls again. It has a
	// pointer because tiny objects without one are freed only in groups.
	runtime.AddCleanup(new(*byte), (*Pacer).afterCollection, p)
}

func (p *Pacer) adjust() {
	if p.target > 0 {
		debug.SetMemoryLimit(int64(runtimeLimit(liveHeap(), p.target)))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percentFor(liveHeap(), p.leastGrowth, p.burst))
	}
}

// runtimeLimit leaves some room for garbage even if the data is over the target, as it
// is after a restart with a lower one. The collector would otherwise never rest.
func runtimeLimit(liveBytes, target uint64) uint64 {
	return max(target-min(target, programBytes), liveBytes+liveBytes/8+runtimeBytes)
}

func liveHeap() uint64 { return readMetric("/gc/heap/live:bytes") }

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func percentFor(liveBytes, leastGrowth uint64, b burst) int {
	liveBytes = max(liveBytes, runtimeFloorBytes)
	growth := max(leastGrowth, liveBytes*leastGrowthPercent/100) + b.allowance(liveBytes)
	return int((100*growth + liveBytes/2) / liveBytes)
}
