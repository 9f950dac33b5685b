package balancer

import (
	"maps"
	"slices"
	"time"
)

const (
	maxMoves      = 8 // under way at once
	roundInterval = 500 * time.Millisecond

	// A server runs up a debt while its load is over the mean by more than
	// coarseTolerance: that excess times the seconds that it lasts. Past debtLimit
	// the balancer acts. The cap makes even the sharpest spike last 2.5 s first.
	debtLimit    = 1.0
	steepestDebt = 0.4
	// At low rates chance runs up debts too, so the limit grows by this over the rate.
	chanceDebt = 50.0

	// Having begun, it corrects small differences until it has seen no large one for this long.
	refiningTime = 3 * time.Second
	// If its moves have done no good for this long it rests, each time for twice as long.
	futileTime   = 4 * time.Second
	shortestRest = 8 * time.Second
	longestRest  = time.Minute
	// They do good if no server's present excess is over this part of the mean.
	relieved = 0.5
)

// A watch decides when to plan. It is told the time, and does no I/O.
type watch struct {
	seen, lastRound time.Time
	debts           map[string]float64
	newcomers       []string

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
	d := newDraft(c, c.requests())
	overdue := w.runUpDebts(d, now)
	if d.adopt(); len(d.steps) > 0 || now.Sub(w.lastRound) < roundInterval {
		return d.steps, ""
	}
	w.lastRound = now
	underWay := c.underWay()
	if steps, sharing := w.share(c, d.busy() && c.inUse(), underWay); sharing {
		return steps, ""
	}

	if d.busy() && (w.active || overdue) && !now.Before(w.restUntil) {
		d.relieve(coarseTolerance, 1)
	}
	if needed := len(d.steps) > 0; needed && !w.active {
		w.active, w.lastNeeded, w.lastGood = true, now, now
	} else if needed {
		w.lastNeeded = now
	}
	switch {
	case !w.active:
		return nil, ""
	case now.Sub(w.lastNeeded) >= refiningTime:
		w.active, w.rest, w.debts = false, 0, nil
		return nil, ""
	case now.Sub(w.lastGood) >= futileTime && underWay == 0:
		w.rest = min(max(2*w.rest, shortestRest), longestRest)
		w.active, w.restUntil = false, now.Add(w.rest)
		return nil, "resting for " + w.rest.String() + ": the load moves on before a split can help, as it does when keys only ascend"
	case now.Sub(w.lastGood) >= futileTime:
		return nil, "" // The moves under way may yet help.
	}
	return ByRequests(c, maxMoves-underWay), ""
}

// runUpDebts reports whether a server has been overloaded for long enough. The
// decayed rates remember a spike after it has gone, so the present ones must agree.
func (w *watch) runUpDebts(d *draft, now time.Time) (overdue bool) {
	elapsed, before := min(now.Sub(w.seen), time.Second).Seconds(), w.debts
	w.seen, w.debts = now, map[string]float64{}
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
		w.debts[server] = max(0, before[server]+elapsed*min(excess-coarseTolerance, steepestDebt))
		worst = max(worst, present)
	}
	if worst <= relieved {
		w.lastGood = now
	}
	limit := debtLimit + chanceDebt/d.mean
	for server, debt := range w.debts {
		w.debts[server] = min(debt, limit) // An overload that cannot be mended is not held against later days.
	}
	return slices.Max(slices.Collect(maps.Values(w.debts))) >= limit
}

// share looks after servers that own nothing, until they have their part.
func (w *watch) share(c *Cluster, busy bool, underWay int) (steps []Step, sharing bool) {
	w.newcomers = slices.DeleteFunc(append(w.newcomers, c.idle()...), func(server string) bool { return !c.usable(server) })
	slices.Sort(w.newcomers)
	if w.newcomers = slices.Compact(w.newcomers); len(w.newcomers) == 0 {
		return nil, false
	}
	// Keys that have just moved are counted at neither end.
	uncounted := underWay > 0 || slices.ContainsFunc(c.Servers, func(server string) bool { return !c.Loads[server].Current })
	if !busy && uncounted || underWay >= maxMoves {
		return nil, true
	}
	if steps = Share(c, w.newcomers, maxMoves-underWay); len(steps) == 0 {
		w.newcomers = nil
	} else if busy {
		// A share cut from so few samples is rough, so the refining follows.
		w.active, w.lastNeeded, w.lastGood = true, w.seen, w.seen
	}
	return steps, len(steps) > 0
}
