// Package metrics tells Prometheus, and a probe, how a program is doing.
//
// The core knows nothing of it. A member's requests are counted by a
// middleware, its moves and elections from its log, and its other figures are
// asked for when they are scraped. No label's value comes from a request.
package metrics

import (
	"log/slog"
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

// countDroppedLines adds a metric, if logger is one that drops lines rather than wait.
func countDroppedLines(registry prometheus.Registerer, logger *slog.Logger) {
	if lossy, ok := logger.Handler().(interface{ DroppedLines() uint64 }); ok {
		registry.MustRegister(prometheus.NewCounterFunc(
			prometheus.CounterOpts{Name: "shardkv_log_lines_dropped_total", Help: "Lines of its log that were dropped, because stderr was not read in time."},
			func() float64 { return float64(lossy.DroppedLines()) }))
	}
}
