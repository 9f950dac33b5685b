// Package room keeps a server from outgrowing its memory or its disk.
//
// The leader refuses a command that would not fit, before it proposes it. Apply
// never reads the limit. So the members of a group agree whatever their limits are,
// and a restart with a lower limit deletes nothing.
//
// This file measures the room, admit.go shares it out, growth.go says how much of it
// a command needs, and moves.go tells the controller how much a move needs.
package room

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
	"shardkv/internal/store"
)

const (
	// rowOverhead is the memory that a row takes besides its key and its value.
	rowOverhead = 80
	// A cache also remembers when each key was used.
	cachedRowOverhead = rowOverhead + 120

	// The log grows by about this much before even a small server takes a snapshot.
	logReserve = 32 << 20
	// The log needs this much free space for its next files.
	leastFreeDisk = 8 << 20
	// The disk is asked no more often than this. Asking visits each file of the data
	// directory, so a large one is asked less often: see measuringPause.
	diskInterval = 50 * time.Millisecond
)

// Cost returns how much room some rows take, whose keys and values have so many bytes.
func Cost(rows, bytes uint64) uint64 { return bytes + rows*rowOverhead }

// Options configure a Guard.
type Options struct {
	MaxMemory int64 // 0 for no limit
	Durable   bool
	// Evict is set for a cache. It returns once the cache has evicted its Excess, or has given up.
	Evict func(context.Context)
	// Shrink lets a cache evict what it stored under a higher limit.
	Shrink  bool
	Version func() uint64 // the cluster's
	Logger  *slog.Logger
}

// A Guard watches the room of one member of a server.
type Guard struct {
	host    ext.Host
	options Options

	disk       replica.Disk // zero without a data directory
	lastSample atomic.Pointer[diskSample]
	sampling   sync.Mutex

	kept     atomic.Int64 // what a cache may store though it is over its limit: see keepSize
	reserved atomic.Int64 // for writes that have been admitted, and not yet made
	warnedAt atomic.Int64

	mu       sync.Mutex
	promises map[string]int64    // reserved for transactions, by one of their locked keys
	moves    map[string]moveSize // of those that wait for room, by receiver
}

type diskSample struct {
	free, used int64 // used is by the data directory
	goodUntil  time.Time
}

// New returns the Guard for host. It refuses nothing until Wrap has been called.
func New(host ext.Host, options Options) *Guard {
	return &Guard{host: host, options: options, promises: map[string]int64{}, moves: map[string]moveSize{}}
}

// Extension returns the server's hooks.
func (g *Guard) Extension() ext.Extension {
	extension := ext.Extension{Report: g.report, Call: g.sizeMoves}
	if g.isLimited() {
		extension.OnWrite, extension.Restore = g.onWrite, g.restore
		extension.Lead = func(context.Context) { g.keepSize() } // It may have caught up since it started.
	}
	return extension
}

func (g *Guard) isLimited() bool { return g.options.MaxMemory > 0 || g.options.Durable }

func (g *Guard) cost(rows, bytes int) int64 {
	if g.options.Evict != nil {
		return int64(bytes) + int64(rows)*cachedRowOverhead
	}
	return int64(bytes) + int64(rows)*rowOverhead
}

func (g *Guard) stored(s ext.State) int64 {
	stats := s.Store().Stats()
	return g.cost(stats.Rows, stats.Bytes)
}

// memoryRoom returns how much more fits in memory. It is below zero if too much is stored.
func (g *Guard) memoryRoom(stored int64) int64 {
	switch most := g.options.MaxMemory; {
	case most == 0 || g.disk.HasStore:
		return math.MaxInt64
	case g.options.Durable:
		// The log since the last snapshot is in memory too, and may be as large as the rows.
		return max(most/3, g.kept.Load()) - stored
	default:
		// The rest is for the program, its connections and its garbage.
		return most/3*2 - stored
	}
}

// keepSize stops a lower limit from deleting the keys of a cache, whose next write
// would otherwise evict all that is over the limit.
func (g *Guard) keepSize() {
	if g.options.Evict == nil || g.options.Shrink || !g.options.Durable {
		return
	}
	var stored int64
	g.host.View(func(s ext.State) { stored = g.stored(s) })
	// Deadlines and locks are never refused, so any cache may be a little over its limit.
	if stored-stored/20 > g.memoryRoom(0) {
		g.kept.Store(stored)
		g.options.Logger.Warn(fmt.Sprintf("keeping %s of keys, which is more than the memory limit allows; raise --max-memory, or add --shrink to evict them", Size(uint64(stored))), "event", "limit-ignored")
	}
}

// sampleDisk returns a recent sample. While one caller takes a new one, the others use the last.
func (g *Guard) sampleDisk() *diskSample {
	last := g.lastSample.Load()
	if last != nil {
		if !time.Now().After(last.goodUntil) || !g.sampling.TryLock() {
			return last
		}
		defer g.sampling.Unlock()
	}
	began, next := time.Now(), &diskSample{}
	next.free, next.used = g.disk.Space()
	next.goodUntil = time.Now().Add(min(time.Second, max(diskInterval, measuringPause*time.Since(began))))
	g.lastSample.Store(next)
	return next
}

// diskRoom is memoryRoom for the disk.
func (g *Guard) diskRoom(stored int64) int64 {
	if g.disk.Space == nil {
		return math.MaxInt64
	}
	disk := g.sampleDisk()
	// At worst the directory has the rows three times: in the old snapshot, in the log
	// and in the new snapshot. What it uses now counts as its own, so that the room
	// does not come and go with each snapshot.
	copies := int64(3)
	if g.disk.HasStore {
		copies = 2 // Its snapshots copy nothing, but it rewrites its files to compact them.
	}
	most := (disk.free + disk.used - logReserve) / copies
	return min(most-stored, disk.free-leastFreeDisk)
}

// room returns how much more fits, and what runs out first. For a cache, that includes
// the memory that it could free by evicting.
func (g *Guard) room(stored int64) (int64, protocol.Limit) {
	memory, disk := g.memoryRoom(stored), g.diskRoom(stored)
	if g.options.Evict != nil {
		memory = g.memoryRoom(0)
	}
	switch {
	case disk < memory:
		return disk, protocol.DiskLimit
	case memory < math.MaxInt64:
		return memory, protocol.MemoryLimit
	}
	return math.MaxInt64, protocol.NoLimit
}

// Excess returns how many bytes a cache must evict before the writes that are waiting
// fit, and how many of those one row frees besides its key and its value.
func (g *Guard) Excess(s ext.State) (bytes, perRow int64) {
	waiting := g.reserved.Load()
	if waiting == 0 {
		return 0, 0
	}
	return waiting - g.memoryRoom(g.stored(s)), g.cost(1, 0)
}

func (g *Guard) report(poll *protocol.Poll) {
	if g.options.Version() > protocol.Version1 {
		g.AddFigures(&poll.Figures)
	}
}

// AddFigures fills in the server's bytes and room.
func (g *Guard) AddFigures(figures *protocol.Figures) {
	var stats store.Stats
	g.host.View(func(s ext.State) { stats = s.Store().Stats() })
	figures.Bytes = uint64(stats.Bytes)
	if room, limit := g.room(g.cost(stats.Rows, stats.Bytes)); limit != protocol.NoLimit {
		figures.Room, figures.Limit = uint64(max(0, room)), limit
	}
}

// Remedy says how a server gets more room.
func Remedy(limit protocol.Limit) string {
	if limit == protocol.DiskLimit {
		return "free some of its disk, delete keys, or move a range away"
	}
	return "delete keys, move a range away, or raise its --max-memory"
}

// Size returns a number of bytes as a person would read it.
func Size(bytes uint64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
