package heap

import (
	"os"
	"runtime/debug"
	"time"
)

// This file gives memory back after a store has been loaded. Loading leaves garbage,
// and a quiet program would keep that for long, since Go collects as a program allocates.

const (
	// A program is quiet once it allocates less than quietBytes in a quietPeriod.
	quietPeriod = 250 * time.Millisecond
	quietBytes  = 1 << 20
)

type settling struct {
	liveBytes uint64 // the least since memory was last given back
	waiting   bool
}

// hasGrown asks for enough growth that the extra collections cost little beside it.
func (s settling) hasGrown(liveBytes uint64) bool {
	return liveBytes > s.liveBytes+s.liveBytes/4+LeastGrowth
}

// noticeGrowth is called after each collection, with the Pacer locked.
func (p *Pacer) noticeGrowth() {
	live := liveHeap()
	p.settling.liveBytes = min(p.settling.liveBytes, live)
	if p.settling.hasGrown(live) && !p.settling.waiting && os.Getenv("GOGC") == "" {
		p.settling.waiting = true
		go p.settle()
	}
}

func (p *Pacer) settle() {
	for busy := true; busy; {
		before := readMetric("/gc/heap/allocs:bytes")
		time.Sleep(quietPeriod)
		busy = readMetric("/gc/heap/allocs:bytes")-before > quietBytes
	}
	debug.FreeOSMemory()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settling = settling{liveBytes: liveHeap()}
}
