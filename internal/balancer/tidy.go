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
	// With this many cuts for each server, shards are merged whatever they cost,
	// and with twice as many no more are made.
	cutsPerServer = 16
)

// adopt finds an owner for each span that has none, or one that is down and
// does not have its data.
func (d *draft) adopt() {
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
		to = d.byExcess(d.cluster.Servers)[0]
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

// A shard is one of a draft's.
type shard struct {
	keyspace.Span
	owner         string
	weight, bytes float64
}

// neighbours returns the shards on both sides of each of the balancer's own
// cuts, unless one of them must stay as it is.
func (d *draft) neighbours() (pairs [][2]shard) {
	var before shard
	for span, owner := range d.owners.All() {
		next := shard{Span: span, owner: owner}
		_, pinned := d.cluster.Pinned.First(span)
		if pinned || !d.cluster.usable(owner) || slices.ContainsFunc(d.hot, func(p point) bool { return span == only(p.start) }) {
			next = shard{}
		}
		if before.owner != "" && next.owner != "" && before.End == next.Start && d.cuts[next.Start] {
			pairs = append(pairs, [2]shard{d.weigh(before), d.weigh(next)})
		}
		before = next
	}
	return pairs
}

func (d *draft) weigh(s shard) shard {
	s.weight, s.bytes = d.measure.between(s.Start, s.End), d.bytes.between(s.Start, s.End)
	return s
}

// gather gives small cold shards to their cold neighbours, which undoes the
// splitting of a range that is hot no longer.
func (d *draft) gather(limit int) {
	servers := len(d.cluster.Servers)
	cold := func(s shard) bool { return s.weight < coldLoad*d.mean }
	small := func(s shard) bool { return s.bytes <= smallData*d.bytes.total/float64(servers) }
	cost := func(s shard) float64 { return s.bytes/(1+d.bytes.total) + s.weight/(1+d.total) }
	for d.moves < limit {
		crowded := len(d.cuts) > cutsPerServer*servers
		var offers [][2]shard // a shard, and the one that would take it in
		for _, pair := range d.neighbours() {
			for _, offer := range [][2]shard{pair, {pair[1], pair[0]}} {
				s, host := offer[0], offer[1]
				if s.owner != host.owner && d.free(s.Span) && (crowded || cold(s) && cold(host) && small(s) && d.ownsMore(s)) {
					offers = append(offers, offer)
				}
			}
		}
		if len(offers) == 0 {
			return
		}
		best := slices.MinFunc(offers, func(a, b [2]shard) int { return cmp.Compare(cost(a[0]), cost(b[0])) })
		reason := "it is small, and as cold as its neighbour"
		if crowded {
			reason = "there are too many shards, and this is the cheapest to merge"
		}
		d.take(Step{[]keyspace.Span{best[0].Span}, best[0].owner, best[1].owner, reason})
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

// merge removes the balancer's cuts between shards of one owner. No data moves.
func (d *draft) merge() {
	var runs []shard
	for _, pair := range d.neighbours() {
		switch last := len(runs) - 1; {
		case pair[0].owner != pair[1].owner:
		case last >= 0 && runs[last].End == pair[1].Start:
			runs[last].End = pair[1].End
		default:
			runs = append(runs, shard{Span: keyspace.Span{Start: pair[0].Start, End: pair[1].End}, owner: pair[0].owner})
		}
	}
	for _, run := range runs {
		d.take(Step{[]keyspace.Span{run.Span}, run.owner, run.owner, "it owns both sides of a cut"})
	}
}
