package balancer

import (
	"maps"
	"slices"
	"time"

	"shardkv/internal/protocol"
)

const (
	maxMoves      = 8 // under way at once
	roundInterval = 500 * time.Millisecond

	// The balancer waits until an overload has lasted: about 5 s at 30% above the
	// mean. A server's overload is its excess beyond coarseTolerance, times the
	// seconds that the excess lasts. The balancer acts at overloadLimit, and
	// maxOverloadRate makes even the sharpest spike last 2.5 s first.
	overloadLimit   = 1.0
	maxOverloadRate = 0.4
	// At low rates chance alone looks like an overload, so the limit grows by
	// this number divided by the rate.
	chanceOverload = 50.0

	// Once active, the balancer corrects small differences until it has seen no large one for this long.
	refiningTime = 3 * time.Second
	// If its moves have done no good for this long it rests, each time for twice as long.
	uselessAfter = 4 * time.Second
	shortestRest = 8 * time.Second
	longestRest  = time.Minute
	// Moves have done good if no server's present excess is over this part of the mean.
	relievedExcess = 0.5
)

// A watch decides when to plan. It is told the time, and does no I/O.
type watch struct {
	seen, lastRound time.Time
	overloads       map[string]float64
	newcomers       []string

	wasCounted bool // at the last round, and nothing has been planned since
	lastLoads  map[string]protocol.Load

	active     bool
	lastNeeded time.Time
	lastGood   time.Time
	rest       time.Duration
	restUntil  time.Time
}

// next returns the steps to take now, and a remark for the log if it has one.
func (w *watch) next(c *Cluster, now time.Time) (steps []Step, remark string) {
	if len(c.Servers) == 0 {
		return nil, ""
	}
	c.lastLoads = w.lastLoads
	defer func() { w.wasCounted = w.wasCounted && len(steps) == 0 }()
	d := newDraft(c, c.requests())
	overdue := w.trackOverloads(d, now)
	d.assignOrphans()
	if len(d.steps) > 0 || now.Sub(w.lastRound) < roundInterval {
		return d.steps, ""
	}
	w.lastRound = now
	underWay, counted := c.underWay(), c.counted()
	// For a moment after a move, its servers still report their old counts as current.
	sizesKnown := counted && w.wasCounted
	w.wasCounted = counted
	if sizesKnown || counted && w.lastLoads == nil {
		w.lastLoads = maps.Clone(c.Loads)
	}
	if steps, sharing := w.share(c, d.busy() && c.inUse(), underWay); sharing {
		return steps, ""
	}
	steps, remark = w.followLoad(d, overdue, underWay)
	if len(steps) == 0 && sizesKnown {
		steps = BySize(c, maxMoves)
		if len(steps) > 0 && d.busy() && !now.Before(w.restUntil) {
			w.refine() // The load that goes with the data is only an estimate.
		}
	}
	return steps, remark
}

// followLoad returns the steps that even out the load, if it is time for any.
func (w *watch) followLoad(d *draft, overdue bool, underWay int) (steps []Step, remark string) {
	now := w.seen
	if d.busy() && (w.active || overdue) && !now.Before(w.restUntil) {
		d.relieve(coarseTolerance, 1)
	}
	if needed := len(d.steps) > 0; needed && !w.active {
		w.refine()
	} else if needed {
		w.lastNeeded = now
	}
	switch {
	case !w.active:
		return nil, ""
	case now.Sub(w.lastNeeded) >= refiningTime:
		w.active, w.rest, w.overloads = false, 0, nil
		return nil, ""
	case now.Sub(w.lastGood) >= uselessAfter && underWay == 0:
		w.rest = min(max(2*w.rest, shortestRest), longestRest)
		w.active, w.restUntil = false, now.Add(w.rest)
		return nil, "resting for " + w.rest.String() + ": the load moves on before a split can help, as it does when keys only ascend"
	case now.Sub(w.lastGood) >= uselessAfter:
		return nil, "" // The moves under way may yet help.
	}
	return ByRequests(d.cluster, maxMoves-underWay), ""
}

// refine makes the balancer active, so that the next passes correct even small differences in load.
func (w *watch) refine() { w.active, w.lastNeeded, w.lastGood = true, w.seen, w.seen }

// trackOverloads reports whether a server has been overloaded for long enough. The
// decayed rates remember a spike after it has gone, so the present ones must agree.
func (w *watch) trackOverloads(d *draft, now time.Time) (overdue bool) {
	elapsed, before := min(now.Sub(w.seen), time.Second).Seconds(), w.overloads
	w.seen, w.overloads = now, map[string]float64{}
	if !d.busy() {
		return false
	}
	total, worst := max(1, d.cluster.presentRate()), 0.0
	for _, server := range d.cluster.Servers {
		share := float64(d.cluster.Loads[server].Rate) / 1000 / total
		present := (share*d.total - d.allowance(server)) / d.mean
		excess := min(d.excess(server)/d.mean, present+noise(d.mean))
		if d.hasUnisolatedKey(server) && share*d.total > d.mean {
			excess = 1
		}
		w.overloads[server] = max(0, before[server]+elapsed*min(excess-coarseTolerance, maxOverloadRate))
		worst = max(worst, present)
	}
	if worst <= relievedExcess {
		w.lastGood = now
	}
	limit := overloadLimit + chanceOverload/d.mean
	for server, overload := range w.overloads {
		w.overloads[server] = min(overload, limit) // An overload that cannot be mended is not held against later days.
	}
	return slices.Max(slices.Collect(maps.Values(w.overloads))) >= limit
}

// share looks after servers that own nothing, until they have their part.
func (w *watch) share(c *Cluster, busy bool, underWay int) (steps []Step, sharing bool) {
	w.newcomers = slices.DeleteFunc(append(w.newcomers, c.idle()...), func(server string) bool { return !c.usable(server) })
	slices.Sort(w.newcomers)
	w.newcomers = slices.Compact(w.newcomers)
	if len(w.newcomers) == 0 {
		return nil, false
	}
	if !busy && !c.counted() || underWay >= maxMoves {
		return nil, true
	}
	steps = Share(c, w.newcomers, maxMoves-underWay)
	if len(steps) == 0 {
		w.newcomers = nil
	} else if busy {
		// A share chosen from so few samples is rough, so later passes refine it.
		w.refine()
	}
	return steps, len(steps) > 0
}
