package balancer

import (
	"fmt"
	"math"
	"slices"

	"shardkv/internal/keyspace"
)

// What a run of points costs to move, in units of all of its owner's data.
const (
	splitCost = 0.02 // for each new split point
	missCost  = 4.0  // for missing the weight that is wanted by a whole mean load
	// A run lighter than this part of the mean load is not worth a move.
	lightestRun = 0.01
)

// even moves weight to the receivers until no server is more than tolerance, as
// a part of the mean, from its allowance, or until it has made limit moves.
func (d *draft) even(receivers []string, tolerance float64, limit int) {
	donors, slack := slices.Clone(d.cluster.Servers), tolerance*d.mean
	for d.moves < limit && len(donors) > 0 && len(receivers) > 0 {
		donor, receiver := d.byExcess(donors)[len(donors)-1], d.byExcess(receivers)[0]
		excess, room := d.excess(donor), -d.excess(receiver)
		if excess <= 0 || room <= 0 || excess <= slack && room <= 2*slack {
			return
		}
		stretches := d.stretchesOf(donor)
		run := d.cheapestRun(stretches, min(max(excess, slack), room), min(room+slack/2, excess+room-slack/2))
		if run == nil && excess > slack {
			run, receiver = d.displace(stretches, donor, receivers, slack)
		}
		if run == nil {
			donors = slices.DeleteFunc(donors, func(server string) bool { return server == donor })
			continue
		}
		d.moveRun(run, donor, receiver)
	}
}

// A stretch is the span that a point stands for, within one shard.
type stretch struct {
	keyspace.Span
	weight, bytes float64
	fixed         bool
}

// stretchesOf divides a server's shards at the points.
func (d *draft) stretchesOf(server string) (stretches []stretch) {
	add := func(span keyspace.Span, weight float64) {
		if span.Valid() {
			stretches = append(stretches, stretch{span, weight, d.bytes().between(span.Start, span.End), !d.free(span)})
		}
	}
	for shard, owner := range d.owners.All() {
		if owner != server {
			continue
		}
		start, weight := shard.Start, 0.0
		for _, p := range d.measure.from(shard.Start) {
			if !shard.EndsAfter(p.start) {
				break
			}
			if p.start > start {
				add(keyspace.Span{Start: start, End: p.start}, weight)
			}
			start, weight = p.start, p.weight
			if p.single {
				add(only(p.start), weight)
				start, weight = only(p.start).End, 0
			}
		}
		add(keyspace.Span{Start: start, End: shard.End}, weight)
	}
	return stretches
}

// longestRun bounds the search for a server that has very many shards.
const longestRun = 2048

// cheapestRun returns the neighbouring stretches that come closest to the weight
// wanted for the least data, or nil if even the lightest is heavier than most.
func (d *draft) cheapestRun(stretches []stretch, wanted, most float64) (cheapest []stretch) {
	allBytes, splitPoints := 1.0, make([][2]float64, len(stretches))
	for i, s := range stretches {
		allBytes += s.bytes
		for side, bound := range []string{s.Start, s.End} {
			if d.owners.Splits(bound) {
				splitPoints[i][side] = splitCost
			}
		}
	}
	lowest := math.Inf(1)
	for first := range stretches {
		if stretches[first].weight == 0 && (first+1 == len(stretches) || stretches[first+1].weight == 0) {
			continue // It would only add data.
		}
		weight, bytes := 0.0, 0.0
		for last := first; last < min(len(stretches), first+longestRun) && !stretches[last].fixed; last++ {
			weight, bytes = weight+stretches[last].weight, bytes+stretches[last].bytes
			if weight > most {
				break
			}
			cost := bytes/allBytes + splitPoints[first][0] + splitPoints[last][1] + missCost*math.Abs(weight-wanted)/d.mean
			if cost < lowest && weight >= lightestRun*d.mean {
				lowest, cheapest = cost, stretches[first:last+1]
			}
		}
	}
	return cheapest
}

// displace is for a donor whose points are all too heavy for anyone's room. It
// offers the lightest to the server that could best shed other load to make room.
func (d *draft) displace(stretches []stretch, donor string, receivers []string, slack float64) (run []stretch, receiver string) {
	for i, s := range stretches {
		if !s.fixed && s.weight >= lightestRun*d.mean && (run == nil || s.weight < run[0].weight) {
			run = stretches[i : i+1]
		}
	}
	if run == nil {
		return nil, ""
	}
	staying := map[string]float64{}
	for _, p := range d.measure.points {
		if p.weight >= run[0].weight/2 || !d.free(only(p.start)) {
			staying[d.ownerOf(p)] += p.weight
		}
	}
	for _, server := range d.byExcess(receivers) {
		if server != donor && (receiver == "" || staying[server] < staying[receiver]) {
			receiver = server
		}
	}
	if receiver == "" || staying[receiver]+run[0].weight >= d.loads[donor]-slack {
		return nil, ""
	}
	return run, receiver
}

func (d *draft) moveRun(run []stretch, donor, receiver string) {
	step, weight, bytes := Step{From: donor, To: receiver}, 0.0, 0.0
	for _, s := range run {
		weight, bytes = weight+s.weight, bytes+s.bytes
	}
	for span, owner := range d.owners.Within(keyspace.Span{Start: run[0].Start, End: run[len(run)-1].End}) {
		if owner == donor {
			step.Spans = append(step.Spans, span)
		}
	}
	step.Reason = fmt.Sprintf("they have %.1f%% and %.1f%% of the %s, where %.1f%% is even, and this is %.1f%%",
		d.percent(d.loads[donor]), d.percent(d.loads[receiver]), d.measure.noun, d.percent(d.fair), d.percent(weight))
	if bytes > 0 {
		step.Reason += fmt.Sprintf(" with about %.0f KiB", math.Ceil(bytes/1024))
	}
	d.take(step)
}

func (d *draft) percent(weight float64) float64 { return max(0, 100*weight/d.total) }
