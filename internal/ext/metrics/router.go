package metrics

import "net/http"

// A Router is a router's metrics, and the handler that shows them.
type Router struct {
	http.Handler
	meters meters
}

// NewRouter returns metrics with no Meter yet.
func NewRouter() *Router {
	registry, handler := newRegistry()
	return &Router{handler, newMeters(registry, "shardkv_router", "protocol", "kind")}
}

// Meter is for a front end to call as it starts, with names of its own.
func (r *Router) Meter(protocol, kind string) *Meter { return r.meters.meter(protocol, kind) }
