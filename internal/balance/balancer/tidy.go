package balancer

import (
	"cmp"
	"fmt"
	"slices"

	"shardkv/internal/keyspace"
)

const (
	// A shard is cold with less than this part of the mean load.
	coldLoad = 0.01
	// It is small with less than this part of a server's mean data.
	smallData = 0.25
	// With this many split points for each server, shards are merged whatever
	// that costs. With twice as many, no more shards are split.
	splitsPerServer = 16
)

// assignOrphans finds an owner for each span that has none, and for each span
// whose owner is down and does not have its data.
func (d *draft) assignOrphans() {
	c := d.cluster
	for _, gap := range c.Owners.Gaps(keyspace.Span{}) {
		d.rehome(gap, "", "it has no owner")
	}
	for shard, owner := range c.Owners.All() {
		if c.usable(owner) {
			continue
		}
		stranded := c.Holders.Gaps(shard)
		for held, holder := range c.Holders.Within(shard) {
			if holder != owner {
				stranded = append(stranded, held)
			}
		}
		for _, span := range stranded {
			for _, unpinned := range c.Pinned.Gaps(span) {
				d.rehome(unpinned, owner, "its owner is down, and does not have its data")
			}
		}
	}
}

func (d *draft) rehome(span keyspace.Span, from, reason string) {
	to, _ := d.cluster.Holders.At(span.Start)
	if !d.cluster.usable(to) {
		// The span needs an owner, so if no server has room, a full one must do.
		servers, bytes := d.byExcess(d.cluster.Servers), d.bytes().between(span.Start, span.End)
		to = servers[max(0, slices.IndexFunc(servers, func(server string) bool { return d.fits(server, bytes) }))]
	}
	d.take(Step{[]keyspace.Span{span}, from, to, reason})
}

// isolate gives each hot key a shard of its own, where it is.
func (d *draft) isolate() {
	for _, p := range d.hot {
		if owner := d.ownerOf(p); d.unisolated(p) {
			d.take(Step{[]keyspace.Span{only(p.start)}, owner, owner, d.describeHot(p)})
		}
	}
}

func (d *draft) unisolated(p point) bool {
	span := only(p.start)
	return d.free(span) && (d.owners.Splits(span.Start) || d.owners.Splits(span.End))
}

func (d *draft) hasUnisolatedKey(server string) bool {
	return slices.ContainsFunc(d.hot, func(p point) bool { return d.ownerOf(p) == server && d.unisolated(p) })
}

func (d *draft) describeHot(p point) string {
	return fmt.Sprintf("the key %.80q, in any case, has %.0f%% of the requests, and no split can divide it", d.cluster.Placement.Key(p.start), d.percent(p.weight))
}

// A shard is a range in a draft, with its owner and its load.
type shard struct {
	keyspace.Span
	owner         string
	weight, bytes float64
}

// neighbours returns the shards on both sides of each of the balancer's own
// split points, unless one of them must stay as it is.
func (d *draft) neighbours() (pairs [][2]shard) {
	var before shard
	for span, owner := range d.owners.All() {
		next := shard{Span: span, owner: owner}
		pinned := d.cluster.Pinned.Overlaps(span)
		if pinned || !d.cluster.usable(owner) || slices.ContainsFunc(d.hot, func(p point) bool { return span == only(p.start) }) {
			next = shard{}
		}
		if before.owner != "" && next.owner != "" && before.End == next.Start && d.splitPoints[next.Start] {
			pairs = append(pairs, [2]shard{d.weigh(before), d.weigh(next)})
		}
		before = next
	}
	return pairs
}

func (d *draft) weigh(s shard) shard {
	s.weight, s.bytes = d.measure.between(s.Start, s.End), d.bytes().between(s.Start, s.End)
	return s
}

// runs returns the stretches of neighbours that belong together.
func (d *draft) runs(together func(a, b shard) bool) (runs [][]shard) {
	for _, pair := range d.neighbours() {
		switch last := len(runs) - 1; {
		case !together(pair[0], pair[1]):
		case last >= 0 && runs[last][len(runs[last])-1].End == pair[1].Start:
			runs[last] = append(runs[last], pair[1])
		default:
			runs = append(runs, []shard{pair[0], pair[1]})
		}
	}
	return runs
}

// gather undoes the splitting of a range that is hot no longer.
func (d *draft) gather(limit int) {
	cold := func(a, b shard) bool { return max(a.weight, b.weight) < coldLoad*d.mean }
	for _, run := range d.runs(cold) {
		d.gatherRun(run, limit)
	}
	d.merge()
}

// gatherRun gives the largest shard's owner the small ones on both sides of it,
// so that each moves once.
func (d *draft) gatherRun(run []shard, limit int) {
	if len(run) < 2 {
		return
	}
	host := slices.MaxFunc(run, func(a, b shard) int { return cmp.Compare(a.bytes, b.bytes) })
	joins := func(s shard) bool {
		small := s.bytes <= smallData*d.meanSize()
		fits := d.fits(host.owner, s.bytes) && (s.bytes == 0 || d.size(host.owner)+s.bytes <= maxSize(d.meanSize()))
		if s.owner != host.owner && small && fits && d.moves < limit && d.free(s.Span) && d.ownsMore(s) {
			d.take(Step{[]keyspace.Span{s.Span}, s.owner, host.owner, "it is small, and as cold as its neighbour"})
			return true
		}
		return s.owner == host.owner
	}
	first := slices.Index(run, host)
	last := first
	for first > 0 && joins(run[first-1]) {
		first--
	}
	for last+1 < len(run) && joins(run[last+1]) {
		last++
	}
	d.gatherRun(run[:first], limit)
	d.gatherRun(run[last+1:], limit)
}

// thin merges the cheapest shards, cold or not, while there are too many.
func (d *draft) thin(limit int) {
	cost := func(s shard) float64 { return s.bytes/(1+d.bytes().total) + s.weight/(1+d.total) }
	for d.moves < limit && len(d.splitPoints) > splitsPerServer*len(d.cluster.Servers) {
		var offers [][2]shard // a shard, and the one that would take it in
		for _, pair := range d.neighbours() {
			offers = append(offers, pair, [2]shard{pair[1], pair[0]})
		}
		offers = slices.DeleteFunc(offers, func(offer [2]shard) bool {
			return !d.free(offer[0].Span) || !d.fits(offer[1].owner, offer[0].bytes)
		})
		if len(offers) == 0 {
			return
		}
		best := slices.MinFunc(offers, func(a, b [2]shard) int { return cmp.Compare(cost(a[0]), cost(b[0])) })
		d.take(Step{[]keyspace.Span{best[0].Span}, best[0].owner, best[1].owner, "there are too many shards, and this is the cheapest to merge"})
		d.merge()
	}
}

// ownsMore reports whether the owner of s has another shard. One that is left
// with none would be given a share again.
func (d *draft) ownsMore(s shard) bool {
	for span, owner := range d.owners.All() {
		if owner == s.owner && span != s.Span {
			return true
		}
	}
	return false
}

// merge removes the balancer's split points between shards of one owner. No data moves.
func (d *draft) merge() {
	for _, run := range d.runs(func(a, b shard) bool { return a.owner == b.owner }) {
		whole, owner := keyspace.Span{Start: run[0].Start, End: run[len(run)-1].End}, run[0].owner
		d.take(Step{[]keyspace.Span{whole}, owner, owner, "it owns both sides of a cut"})
	}
}
