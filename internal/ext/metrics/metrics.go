// Package metrics tells Prometheus, and a probe, how a program is doing.
//
// The core knows nothing of it. A member's requests are counted by a
// middleware, its moves and elections from its log, and its other figures are
// asked for when they are scraped. No label's value comes from a request.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The routes that every program serves.
const (
	Path       = "/metrics"
	HealthPath = "/healthz"
)

const maxScrapes = 16 // at once

// durationBuckets span a read from memory to a caller's whole timeout, in seconds.
var durationBuckets = []float64{.00001, .00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// newRegistry returns a program's own registry, and the handler that shows it.
func newRegistry() (*prometheus.Registry, http.Handler) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}
