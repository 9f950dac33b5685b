package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// An Outcome is how a request ended.
type Outcome uint8

// The outcomes.
const (
	OK          Outcome = iota // answered, if only with "no such key"
	Invalid                    // the caller's mistake
	Denied                     // the caller is not who it must be
	Unavailable                // certainly not applied
	Unknown                    // perhaps applied
	Redirected                 // another member has the key, or leads
)

var outcomeNames = [...]string{"ok", "invalid", "denied", "unavailable", "unknown", "redirected"}

// A Meter counts and times one kind of request. Its labels are looked up when
// it is made, so that to record costs only a few atomic additions.
type Meter struct {
	counts    [len(outcomeNames)]prometheus.Counter
	durations prometheus.Observer
}

// Record notes a request that has just ended.
func (m *Meter) Record(outcome Outcome, began time.Time) {
	m.counts[outcome].Inc()
	m.durations.Observe(time.Since(began).Seconds())
}

// meters are the two families of which each Meter is a part.
type meters struct {
	counts    *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newMeters(registry prometheus.Registerer, prefix string, labels ...string) meters {
	return meters{
		promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "_requests_total", Help: "Requests that have ended.",
		}, append(labels, "outcome")),
		promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "_request_duration_seconds", Help: "The time taken to answer a request.", Buckets: durationBuckets,
		}, labels),
	}
}

func (m meters) meter(labels ...string) *Meter {
	meter := &Meter{durations: m.durations.WithLabelValues(labels...)}
	for outcome, name := range outcomeNames {
		meter.counts[outcome] = m.counts.WithLabelValues(append(labels, name)...)
	}
	return meter
}
