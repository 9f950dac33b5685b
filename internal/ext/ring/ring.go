// Package ring is placement by consistent hashing: as a controller's policy, and
// as a file that fixes a cluster's members.
package ring

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"

	"shardkv/internal/keyspace"
)

// A Ring is consistent hashing. Each server has many points on a circle of
// hashes, and a key belongs to the first point at or after its own hash. So a
// new server takes a little from every other, and no other key moves.
type Ring struct {
	// VirtualNodes is the number of points for each server. More of them even
	// out the shares.
	VirtualNodes int
	points       []point // in order
}

type point struct {
	end    string // of its arc: the position just after its hash
	hash   uint64
	server string
}

func comparePoints(a, b point) int {
	return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.server, b.server))
}

// Add puts the points of servers on the ring: the hashes of NAME#0, NAME#1, ...
func (r *Ring) Add(servers ...string) {
	var added []point
	for _, server := range servers {
		for i := range r.VirtualNodes {
			p := point{hash: keyspace.Hash(server + "#" + strconv.Itoa(i)), server: server}
			if p.hash < math.MaxUint64 {
				p.end = keyspace.Position(keyspace.HashDigits(p.hash + 1))
			}
			added = append(added, p)
		}
	}
	slices.SortFunc(added, comparePoints)
	// Merge from the back, in place.
	old := len(r.points)
	r.points = append(r.points, added...)
	for at := len(r.points) - 1; len(added) > 0; at-- {
		last := len(added) - 1
		if old == 0 || comparePoints(r.points[old-1], added[last]) < 0 {
			r.points[at] = added[last]
			added = added[:last]
		} else {
			old--
			r.points[at] = r.points[old]
		}
	}
}

// Remove takes a server's points off the ring.
func (r *Ring) Remove(server string) {
	r.points = slices.DeleteFunc(r.points, func(p point) bool { return p.server == server })
}

// Arcs yields, in order, the arcs that overlap window, cut to fit it, with their
// servers. The arc that wraps round comes as two: the first and the last.
func (r *Ring) Arcs(window keyspace.Span) iter.Seq2[keyspace.Span, string] {
	return func(yield func(keyspace.Span, string) bool) {
		first := sort.Search(len(r.points), func(i int) bool { return keyspace.Span{End: r.points[i].end}.EndsAfter(window.Start) })
		for i, start := first, window.Start; len(r.points) > 0; i++ {
			p := point{server: r.points[0].server}
			if i < len(r.points) {
				p = r.points[i]
			}
			arc := keyspace.Span{Start: start, End: p.end}.Intersect(window)
			if arc.Valid() && !yield(arc, p.server) || arc.End == window.End {
				return
			}
			start = arc.End
		}
	}
}
