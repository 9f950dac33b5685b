package load

import (
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// Window is how long a request counts for. Its weight falls by e in each fading.
	Window = 4 * time.Second
	fading = 2 * time.Second
)

// A window is the samples of the latest batches, in the order of their positions.
type window struct {
	periods []period // one for each batch, oldest first
	first   int      // the number of the oldest batch
	samples []numbered
	spare   []numbered
}

type period struct{ from, to time.Time }

type numbered struct {
	sample
	batch int
}

// add merges in a batch that has just ended, and drops those that are too old.
func (w *window) add(b batch, now time.Time) {
	for len(w.periods) > 0 && now.Sub(w.periods[0].to) >= Window {
		w.periods, w.first = w.periods[1:], w.first+1
	}
	number := w.first + len(w.periods)
	w.periods = append(w.periods, period{b.from, now})
	slices.SortFunc(b.samples, func(a, b sample) int { return strings.Compare(a.key, b.key) })
	merged, fresh := w.spare[:0], b.samples
	for _, old := range w.samples {
		for ; len(fresh) > 0 && fresh[0].key < old.key; fresh = fresh[1:] {
			merged = append(merged, numbered{fresh[0], number})
		}
		if old.batch >= w.first {
			merged = append(merged, old)
		}
	}
	for _, s := range fresh {
		merged = append(merged, numbered{s, number})
	}
	w.samples, w.spare = merged, w.samples
}

// A rate is the decayed requests a second for one position.
type rate struct {
	position  string
	perSecond float64
	samples   int
}

// rates returns each sampled position once, in order.
func (w *window) rates(now time.Time) []rate {
	seconds, decays := 0.0, make([]float64, len(w.periods))
	for i, p := range w.periods {
		decays[i] = math.Exp(-now.Sub(p.to).Seconds() / fading.Seconds())
		seconds += decays[i] * p.to.Sub(p.from).Seconds()
	}
	rates := make([]rate, 0, len(w.samples))
	for _, s := range w.samples {
		if len(rates) == 0 || rates[len(rates)-1].position != s.key {
			rates = append(rates, rate{position: s.key})
		}
		last := &rates[len(rates)-1]
		last.perSecond, last.samples = last.perSecond+s.weight*decays[s.batch-w.first]/seconds, last.samples+1
	}
	return rates
}
