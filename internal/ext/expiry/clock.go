package expiry

import (
	"sync"
	"time"

	"shardkv/net"
)

// A Clock is a server's time, in nanoseconds since 1970. It starts at the wall
// clock and then counts the time that passes. So someone who sets the wall clock a
// year ahead does not delete every key. A Clock never goes back.
type Clock struct {
	wall func() time.Time

	mu         sync.Mutex
	origin     time.Time // only its monotonic reading is used
	offset     time.Duration
	comparedAt time.Duration // since origin
}

// The Clock follows the wall clock by running faster or slower, by one part in this many.
const slewDivisor = 200

// A WallClock is a network whose hosts have clocks of their own, as the simulated ones do.
type WallClock interface{ WallTime() time.Time }

// NewClock returns the clock of a server that runs on network.
func NewClock(network net.Network) *Clock {
	c := &Clock{wall: time.Now, origin: time.Now()}
	if host, hasClock := network.(WallClock); hasClock {
		c.wall = host.WallTime
	}
	c.offset = time.Duration(c.wall().UnixNano())
	return c
}

// Now returns the time.
func (c *Clock) Now() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := time.Since(c.origin)
	behind := time.Duration(c.wall().UnixNano()) - (c.offset + elapsed)
	most := (elapsed - c.comparedAt) / slewDivisor
	c.offset += min(max(behind, -most), most)
	c.comparedAt = elapsed
	return uint64(max(1, c.offset+elapsed))
}
