// Package skew finds out whether the servers' clocks differ. A deadline is set by one
// server's clock and may be enforced by another's, so a key can go early or late by that much.
package skew

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

const (
	// tolerated is how far two clocks may differ without a warning.
	tolerated = time.Second
	// A poll that was delayed makes its clock look slow. So a clock is judged by the
	// best of this many polls.
	samples = 4
)

// Extension puts a server's time in its polls, once the controller can read that.
func Extension(now, clusterVersion func() uint64) ext.Extension {
	return ext.Extension{Report: func(poll *protocol.Poll) {
		if clusterVersion() > protocol.Version1 {
			poll.Figures.Clock = now()
		}
	}}
}

// Offsets says, by server, how far its clock is ahead of one common clock.
type Offsets map[string]time.Duration

// Offset returns how far a time that a server has just reported is ahead of this machine's.
func Offset(clock uint64) time.Duration { return time.Until(time.Unix(0, int64(clock))) }

// Warnings names the two clocks that differ most, if they differ too much.
func (o Offsets) Warnings() []string {
	names := slices.Sorted(maps.Keys(o))
	if len(names) == 0 {
		return nil
	}
	slow, fast := names[0], names[0]
	for _, name := range names {
		if o[name] < o[slow] {
			slow = name
		}
		if o[name] > o[fast] {
			fast = name
		}
	}
	gap := o[fast] - o[slow]
	if gap <= tolerated {
		return nil
	}
	return []string{fmt.Sprintf("the clock of %s is %v ahead of the clock of %s, so keys may expire that much early or late; set the clocks right",
		fast, gap.Round(100*time.Millisecond), slow)}
}

// Serve is the controller's rpc.Middleware. It compares the clocks in the polls,
// and adds a warning to the status.
func Serve(next rpc.Handler) rpc.Handler {
	c := &clocks{recent: map[string][]time.Duration{}}
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		reply, err := next(ctx, request)
		if err != nil {
			return reply, err
		}
		if poll, isPoll := request.(*protocol.Poll); isPoll && poll.Figures.Clock != 0 {
			c.record(poll.Sender.Group.Name, Offset(poll.Figures.Clock))
		}
		if status := protocol.StatusIn(reply); status != nil {
			status.Warnings = append(status.Warnings, c.offsets(status.Servers).Warnings()...)
		}
		return reply, nil
	}
}

type clocks struct {
	mu     sync.Mutex
	recent map[string][]time.Duration // the offsets in each server's last polls
}

func (c *clocks) record(server string, offset time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := append(c.recent[server], offset)
	c.recent[server] = recent[max(0, len(recent)-samples):]
}

// offsets also forgets the servers that are down or gone.
func (c *clocks) offsets(servers []protocol.ServerStatus) Offsets {
	c.mu.Lock()
	defer c.mu.Unlock()
	offsets, kept := Offsets{}, map[string][]time.Duration{}
	for _, server := range servers {
		if server.State == "down" {
			continue
		}
		recent := c.recent[server.Name]
		kept[server.Name] = recent
		if len(recent) == samples {
			offsets[server.Name] = slices.Max(recent)
		}
	}
	c.recent = kept
	return offsets
}
