package balancer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// This file evens out the bytes that servers store. Load comes first, and three
// rules keep the two goals from undoing each other's work:
//
//  1. A move for size shifts less load than the balancer would react to. If the
//     data has more requests than that, a small, busy run goes back in exchange.
//  2. A move for load takes the run with the fewest bytes.
//  3. Tidying never makes a server too large.

const (
	// A server is too large with this many times the mean size. The promise is
	// 1.25, and the rest allows for the error in the servers' counts.
	tooLarge = 1.2
	// A server with fewer bytes is never too large, since a move would gain nothing.
	fewestBytes = 1 << 20
	// A move for size may leave its receiver this part of the mean above the mean.
	sizeTolerance = 0.1
	// A move, with its exchange, may copy this many bytes for each byte by which
	// it lowers the larger of its two servers.
	copiesPerGain = 10
	// A range cannot be split for load while it moves, so a move must not take long.
	longestMoveBytes = 256 << 20
	// Only so many of the smallest servers are tried as receivers.
	receiversTried = 8
)

// BySize shrinks the servers that are too large, as far as load and room allow.
// It makes at most limit moves.
func BySize(c *Cluster, limit int) []Step {
	if !c.lopsided() {
		return nil
	}
	d := newDraft(c, c.requests())
	if d.canSplit(limit) {
		d.shrink(limit)
		d.merge()
	}
	return d.steps
}

// lopsided reports whether a server is too large. It is asked twice a second, so it avoids the work of a draft.
func (c *Cluster) lopsided() bool {
	var largest, total float64
	for _, server := range c.Servers {
		size := 0.0
		for _, bucket := range c.Loads[server].Stored {
			size += float64(bucket.Bytes)
		}
		largest, total = max(largest, size), total+size
	}
	return largest > maxSize(total/float64(len(c.Servers)))
}

// maxSize is the most that a server may store without being too large.
func maxSize(mean float64) float64 { return max(tooLarge*mean, fewestBytes) }

func (d *draft) shrink(limit int) {
	for _, p := range d.hot {
		d.fixed.Set(only(p.start), struct{}{})
	}
	stuck, closeEnough := map[string]bool{}, sizeTolerance*d.meanSize()
	for d.moves+2 <= limit { // An exchange is two moves.
		servers := slices.DeleteFunc(d.bySize(), func(server string) bool { return stuck[server] })
		if len(servers) == 0 || !d.oversized(servers[len(servers)-1]) {
			return
		}
		donor := servers[len(servers)-1]
		receivers := slices.DeleteFunc(servers, func(server string) bool {
			return d.size(donor)-d.size(server) < closeEnough || d.roomForSize(server) <= 0
		})
		receivers = receivers[:min(len(receivers), receiversTried)]
		stuck[donor] = !slices.ContainsFunc(receivers, func(receiver string) bool { return d.shed(donor, receiver) })
	}
}

// shed moves bytes from the donor to the receiver, if it finds a move that is worth its cost.
func (d *draft) shed(donor, receiver string) bool {
	mean, gap := d.meanSize(), d.size(donor)-d.size(receiver)
	wanted := min(d.size(donor)-mean, max(mean-d.size(receiver), sizeTolerance*mean), gap/2, longestMoveBytes)
	stretches := d.stretchesOf(donor, d.bytes(), d.measure)
	spare := d.spareLoad(donor, receiver)
	// The second try is for a receiver that has nothing to give in exchange.
	for _, maxLoad := range []float64{math.Inf(1), spare} {
		out := d.cheapestRun(stretches, wish{wanted, min(gap, d.roomForSize(receiver)), maxLoad, min(mean, longestMoveBytes)})
		outBytes, outLoad := out.totals()
		var back run
		if outLoad > spare {
			most := outLoad + d.spareLoad(receiver, donor)
			back = d.cheapestRun(d.stretchesOf(receiver, d.measure, d.bytes()), wish{outLoad - spare/2, most, outBytes, d.mean})
		}
		backLoad, backBytes := back.totals()
		shifted := outBytes - backBytes
		gain := min(shifted, gap-shifted)
		worthwhile := out != nil && gain*copiesPerGain >= outBytes+backBytes
		allowed := outLoad-backLoad <= spare && (back == nil || d.fits(donor, backBytes))
		if !worthwhile || !allowed {
			continue
		}
		d.moveRun(out, donor, receiver, fmt.Sprintf("they store %s and %s, where %s is even, and this is about %s",
			sizeText(d.size(donor)), sizeText(d.size(receiver)), sizeText(mean), sizeText(outBytes)))
		if back != nil {
			d.moveRun(back, receiver, donor, fmt.Sprintf("it has %.1f%% of the requests, in exchange for the %.1f%% that go with a move for size",
				d.percent(backLoad), d.percent(outLoad)))
		}
		return true
	}
	return false
}

// spareLoad is how much load may pass from one server to another before the
// balancer would want to move it back.
func (d *draft) spareLoad(from, to string) float64 {
	if !d.busy() {
		return math.Inf(1)
	}
	slack := max(fineTolerance, noise(d.mean)) * d.mean
	// The receiver may go half of the slack over its allowance, unless that leaves the donor far under its own.
	over := min(slack/2-d.excess(to), d.excess(from)+1.5*slack)
	return max(over, -d.excess(to), lightestRun*d.mean)
}

// size is the bytes that a server will store when the steps so far are done.
func (d *draft) size(server string) float64 {
	return d.sizes()[server] + d.arriving[server] - d.leaving[server]
}

// meanSize leaves out the servers that are down, whose data cannot move.
func (d *draft) meanSize() float64 {
	total := 0.0
	for _, server := range d.cluster.Servers {
		total += d.size(server)
	}
	return total / float64(len(d.cluster.Servers))
}

func (d *draft) oversized(server string) bool { return d.size(server) > maxSize(d.meanSize()) }

// bySize returns the servers from the smallest to the largest.
func (d *draft) bySize() []string {
	return slices.SortedStableFunc(slices.Values(d.cluster.Servers), func(a, b string) int { return cmp.Compare(d.size(a), d.size(b)) })
}

// room is how many more bytes a plan may send to a server. It is half of what
// the server has free, because the size of a range is only an estimate.
func (d *draft) room(server string) float64 {
	space, limited := d.cluster.Space[server]
	if !limited {
		return math.Inf(1)
	}
	return space.Free/2 - d.arriving[server]
}

// fits reports whether the server has room for the bytes. A full server has no
// room even for an empty range, since it would refuse the writes to that range.
func (d *draft) fits(server string, bytes float64) bool { return bytes < d.room(server) }

// roomForSize leaves the last quarter of a server's space for its own keys to grow.
// A cache that evicts has none: it would drop what it was sent, and stay as small.
func (d *draft) roomForSize(server string) float64 {
	if d.cluster.Evicting[server] {
		return 0
	}
	space, limited := d.cluster.Space[server]
	if !limited {
		return math.Inf(1)
	}
	return min(d.room(server), space.Free-(space.Used+space.Free)/4-d.arriving[server])
}

func sizeText(bytes float64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%.0f KiB", math.Ceil(bytes/1024))
	}
	if bytes < 1<<30 {
		return fmt.Sprintf("%.1f MiB", bytes/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", bytes/(1<<30))
}
