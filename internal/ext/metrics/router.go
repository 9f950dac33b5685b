package metrics

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
)

// A Router is a router's metrics, and the handler that shows them.
type Router struct {
	http.Handler
	registry prometheus.Registerer
	meters   meters
}

// NewRouter returns metrics with no Meter yet, for a router that logs to logger.
func NewRouter(logger *slog.Logger) *Router {
	registry, handler := newRegistry()
	countDroppedLines(registry, logger)
	return &Router{handler, registry, newMeters(registry, "shardkv_router", "protocol", "kind")}
}

// Meter is for a front end to call as it starts, with names of its own.
func (r *Router) Meter(protocol, kind string) *Meter { return r.meters.meter(protocol, kind) }
