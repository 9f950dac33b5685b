package balancer

import (
	"cmp"
	"slices"
	"sync"

	"shardkv/internal/keyspace"
)

// A draft is a plan being made: the steps so far, and the cluster as they would leave it.
type draft struct {
	cluster     *Cluster
	measure     measure
	bytes       func() measure // worked out only if a move is considered
	owners      keyspace.Map[string]
	fixed       keyspace.Map[struct{}] // pinned, or on its way somewhere
	splitPoints map[string]bool

	loads map[string]float64 // of the usable servers
	total float64
	mean  float64
	hot   []point // each weighs more than a server should carry; heaviest first
	fair  float64 // the load for each server that has none of them

	sizes             func() map[string]float64 // the bytes that each server holds now
	arriving, leaving map[string]float64        // the bytes that are on their way, or that the steps send

	steps []Step
	moves int // the steps that move data
}

func newDraft(c *Cluster, m measure) *draft {
	d := &draft{cluster: c, measure: m, owners: c.Owners.Clone(), fixed: c.Pinned.Clone(), splitPoints: map[string]bool{}, loads: map[string]float64{}}
	d.bytes = sync.OnceValue(func() measure { _, bytes := c.stored(); return bytes })
	d.sizes = sync.OnceValue(func() map[string]float64 {
		sizes := map[string]float64{}
		for held, holder := range c.Holders.All() {
			sizes[holder] += d.bytes().between(held.Start, held.End)
		}
		return sizes
	})
	d.arriving, d.leaving = map[string]float64{}, map[string]float64{}
	for splitPoint := range c.SplitPoints {
		d.splitPoints[splitPoint] = true
	}
	for held, holder := range c.Holders.All() {
		for span, owner := range c.Owners.Within(held) {
			if owner != holder && c.usable(owner) {
				d.send(span, holder, owner)
			}
		}
	}
	var singles []point
	for _, p := range m.points {
		if owner := d.ownerOf(p); c.usable(owner) {
			d.loads[owner] += p.weight
			d.total += p.weight
			if p.single {
				singles = append(singles, p)
			}
		}
	}
	d.mean = d.total / float64(len(c.Servers))
	d.findHot(singles)
	return d
}

// findHot sets a server aside for each key that needs one to itself.
func (d *draft) findHot(singles []point) {
	slices.SortStableFunc(singles, func(a, b point) int { return cmp.Compare(b.weight, a.weight) })
	rest, servers := d.total, len(d.cluster.Servers)
	for _, p := range singles {
		if servers == 1 || p.weight <= d.mean {
			break
		}
		d.hot, rest, servers = append(d.hot, p), rest-p.weight, servers-1
	}
	d.fair = rest / float64(servers)
}

func (d *draft) ownerOf(p point) string {
	owner, _ := d.owners.At(p.start)
	return owner
}

// allowance is the load that a server should end up with.
func (d *draft) allowance(server string) float64 {
	for _, p := range d.hot {
		if d.ownerOf(p) == server {
			return p.weight
		}
	}
	return d.fair
}

func (d *draft) excess(server string) float64 { return d.loads[server] - d.allowance(server) }

// byExcess returns the servers from the least excess to the most.
func (d *draft) byExcess(servers []string) []string {
	return slices.SortedStableFunc(slices.Values(servers), func(a, b string) int { return cmp.Compare(d.excess(a), d.excess(b)) })
}

// take adds a step.
func (d *draft) take(step Step) {
	for _, span := range step.Spans {
		for _, bound := range []string{span.Start, span.End} {
			if d.owners.Splits(bound) {
				d.splitPoints[bound] = true
			}
		}
		for inner := range d.owners.Within(span) {
			if inner.Start != span.Start {
				delete(d.splitPoints, inner.Start)
			}
		}
		weight := d.measure.between(span.Start, span.End)
		d.loads[step.From] -= weight
		d.loads[step.To] += weight
		d.owners.Set(span, step.To)
		if step.From != step.To {
			d.send(span, step.From, step.To)
		}
	}
	d.steps = append(d.steps, step)
	if step.From != step.To {
		d.moves++
	}
}

// send notes that a span is on its way.
func (d *draft) send(span keyspace.Span, from, to string) {
	bytes := d.bytes().between(span.Start, span.End)
	d.leaving[from] += bytes
	d.arriving[to] += bytes
	d.fixed.Set(span, struct{}{})
}

func (d *draft) free(span keyspace.Span) bool {
	return !d.fixed.Overlaps(span)
}

// only returns the span of one position.
func only(position string) keyspace.Span {
	return keyspace.Span{Start: position, End: position + "\x00"}
}
