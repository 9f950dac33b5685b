package balancer

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"shardkv/common"
	"shardkv/internal/ext/load"
	"shardkv/internal/protocol"
)

// A measure is something to spread evenly, as weights along the keyspace. It
// does not say whose they are, so it stays true when a plan changes the owners.
type measure struct {
	noun   string
	points []point // in order
	total  float64
}

// A point is the weight between its start and the next point's.
type point struct {
	start  string
	weight float64
	single bool // it is all at start, and cannot be divided
}

func newMeasure(noun string, points []point) measure {
	// A bound that is no position would make a command that no log could read back.
	points = slices.DeleteFunc(points, func(p point) bool {
		return len(p.start) >= common.MaxKeyBytes || strings.ContainsFunc(p.start, func(r rune) bool { return 'a' <= r && r <= 'z' })
	})
	slices.SortFunc(points, func(a, b point) int {
		return cmp.Or(strings.Compare(a.start, b.start), cmp.Compare(b.weight, a.weight))
	})
	m := measure{noun: noun}
	for _, p := range points {
		if last := len(m.points) - 1; last >= 0 && m.points[last].start == p.start {
			m.points[last].weight += p.weight // Both ends of a recent move report it.
		} else {
			m.points = append(m.points, p)
		}
		m.total += p.weight
	}
	return m
}

// requests is in keys requested a second.
func (c *Cluster) requests() measure {
	var points []point
	for _, report := range c.Loads {
		for _, bucket := range report.Requests {
			points = append(points, point{bucket.Start, float64(bucket.Rate) / 1000, bucket.Single})
		}
	}
	return newMeasure("requests", points)
}

// presentRate is the requests a second of just now, with no memory of earlier ones.
func (c *Cluster) presentRate() (rate float64) {
	for _, server := range c.Servers {
		rate += float64(c.Loads[server].Rate) / 1000
	}
	return rate
}

// inUse tells a load that goes on from one that has just ended, such as an import.
func (c *Cluster) inUse() bool { return c.presentRate() >= float64(fewestRequests*len(c.Servers)) }

// stored returns the stored keys and bytes, as their holders count them.
func (c *Cluster) stored() (keys, bytes measure) {
	var counts, sizes []point
	add := func(bucket protocol.KeyBucket) {
		counts = append(counts, point{start: bucket.Start, weight: float64(bucket.Keys)})
		sizes = append(sizes, point{start: bucket.Start, weight: float64(bucket.Bytes)})
	}
	outdated := func(server string) bool { return c.lastLoads != nil && !c.Loads[server].Current }
	for server, report := range c.Loads {
		for _, bucket := range report.Stored {
			if holder, _ := c.Holders.At(bucket.Start); holder == server && !outdated(holder) {
				add(bucket)
			}
		}
	}
	// Without these, a range that has just moved would look empty, and free to move again.
	for _, report := range c.lastLoads {
		for _, bucket := range report.Stored {
			if holder, _ := c.Holders.At(bucket.Start); outdated(holder) {
				add(bucket)
			}
		}
	}
	return newMeasure("keys", counts), newMeasure("bytes", sizes)
}

// alphabet is what is left to divide when there are neither requests nor keys.
func alphabet(servers int) measure {
	const characters = 36
	pieces := characters
	if 4*servers > characters {
		pieces *= characters
	}
	var points []point
	for _, shard := range common.SplitInto(pieces) {
		start, _ := shard.Bounds()
		points = append(points, point{start: start, weight: 1})
	}
	return newMeasure("keyspace", points)
}

// from returns the points that start at or after a position.
func (m measure) from(position string) []point {
	return m.points[sort.Search(len(m.points), func(i int) bool { return m.points[i].start >= position }):]
}

// between returns the weight from start up to end, which may be empty.
func (m measure) between(start, end string) (weight float64) {
	for _, p := range m.from(start) {
		if end != "" && p.start >= end {
			break
		}
		weight += p.weight
	}
	return weight
}

// noise is how far, as a fraction, chance alone puts a server's measured rate
// from its real one: two standard deviations.
func noise(rate float64) float64 { return 2 / math.Sqrt(rate*0.75*load.Window.Seconds()) }
