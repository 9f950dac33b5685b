package balancer

import (
	"math"
	"strconv"

	"shardkv/internal/keyspace"
)

// This file chooses what one move takes: a run of neighbouring stretches.

const (
	// A run's price is its part of the cost of all the stretches, plus these.
	missPrice  = 4.0  // for missing the weight that is wanted by a whole mean
	splitPrice = 0.02 // for each new split point
	// A split point that is longer than others near it is harder to read. It pays
	// lengthPrice for each extra byte, up to maxExtraLength.
	lengthPrice    = 0.01
	maxExtraLength = 3
	nearStretches  = 8

	// A run lighter than this part of the mean is not worth a move.
	lightestRun = 0.01
	// longestRun bounds the search for a server that has very many shards.
	longestRun = 2048
)

// A stretch is the span that a point stands for, within one shard. Its weight is
// what a move is meant to shift, and its cost is what has to go along. When load
// is evened out, these are requests and bytes. For size it is the other way round.
type stretch struct {
	keyspace.Span
	weight, cost float64
	fixed        bool
}

// A run is stretches of one server that follow each other.
type run []stretch

func (r run) totals() (weight, cost float64) {
	for _, s := range r {
		weight, cost = weight+s.weight, cost+s.cost
	}
	return weight, cost
}

// stretchesOf divides a server's shards at the points of weights.
func (d *draft) stretchesOf(server string, weights, costs measure) (stretches []stretch) {
	add := func(span keyspace.Span, weight float64) {
		if span.Valid() {
			stretches = append(stretches, stretch{span, weight, costs.between(span.Start, span.End), !d.free(span)})
		}
	}
	for shard, owner := range d.owners.All() {
		if owner != server {
			continue
		}
		start, weight := shard.Start, 0.0
		for _, p := range weights.from(shard.Start) {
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

// A wish describes the run that a move needs.
type wish struct {
	weight, maxWeight float64
	maxCost           float64
	mean              float64 // a server's mean weight, which sets the scale
}

// cheapestRun returns the run that comes closest to the wish for the least cost,
// or nil if every run is over the wish's limits.
func (d *draft) cheapestRun(stretches []stretch, w wish) (cheapest run) {
	_, allCost := run(stretches).totals()
	splitPrices, lowest := d.splitPrices(stretches), math.Inf(1)
	for first := range stretches {
		if stretches[first].weight == 0 && (first+1 == len(stretches) || stretches[first+1].weight == 0) {
			continue // It would only add cost.
		}
		weight, cost := 0.0, 0.0
		for last := first; last < min(len(stretches), first+longestRun) && !stretches[last].fixed; last++ {
			weight, cost = weight+stretches[last].weight, cost+stretches[last].cost
			if weight > w.maxWeight || cost > w.maxCost {
				break
			}
			price := cost/(1+allCost) + splitPrices[first][0] + splitPrices[last][1] + missPrice*math.Abs(weight-w.weight)/w.mean
			if price < lowest && weight >= lightestRun*w.mean {
				lowest, cheapest = price, stretches[first:last+1]
			}
		}
	}
	return cheapest
}

// splitPrices returns the price of splitting at the start and at the end of each stretch.
func (d *draft) splitPrices(stretches []stretch) [][2]float64 {
	prices := make([][2]float64, len(stretches))
	for i, s := range stretches {
		for side, bound := range []string{s.Start, s.End} {
			if !d.owners.Splits(bound) {
				continue
			}
			extra := 0
			for _, near := range stretches[max(0, i-nearStretches):min(len(stretches), i+nearStretches)] {
				extra = max(extra, len(bound)-len(near.Start))
			}
			prices[i][side] = splitPrice + lengthPrice*float64(min(extra, maxExtraLength))
			if !strconv.CanBackquote(bound) { // It would be printed with escapes.
				prices[i][side] *= 2
			}
		}
	}
	return prices
}

// moveRun adds the step that gives a run to the receiver.
func (d *draft) moveRun(r run, donor, receiver, reason string) {
	step := Step{From: donor, To: receiver, Reason: reason}
	for span, owner := range d.owners.Within(keyspace.Span{Start: r[0].Start, End: r[len(r)-1].End}) {
		if owner == donor {
			step.Spans = append(step.Spans, span)
		}
	}
	d.take(step)
}
