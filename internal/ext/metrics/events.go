package metrics

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// events are the metrics that come from a member's log.
type events struct {
	counters map[string][]prometheus.Counter // by a record's event
	freezes  prometheus.Histogram
	// diskFailure holds the message that said why the member stopped writing, if it has.
	diskFailure *atomic.Pointer[string]
}

func newEvents(registry prometheus.Registerer, program Program) events {
	both, servers := promauto.With(registry), promauto.With(nil)
	if program == Server {
		servers = both
	}
	won := both.NewCounter(prometheus.CounterOpts{Name: "shardkv_elections_won_total", Help: "Elections that it has won."})
	seen := both.NewCounter(prometheus.CounterOpts{Name: "shardkv_leader_changes_total", Help: "The times that it has learnt of a leader, itself included."})
	moves := servers.NewCounterVec(prometheus.CounterOpts{Name: "shardkv_moves_total", Help: "Moves from or to it that have ended."}, []string{"outcome"})
	return events{
		diskFailure: &atomic.Pointer[string]{},
		counters: map[string][]prometheus.Counter{
			"elected":       {won, seen},
			"following":     {seen},
			"move-sent":     {moves.WithLabelValues("sent")},
			"move-aborted":  {moves.WithLabelValues("aborted")},
			"commit-lost":   {moves.WithLabelValues("aborted")},
			"move-orphaned": {moves.WithLabelValues("aborted")},
			"move-received": {moves.WithLabelValues("received")},
			"move-dropped":  {moves.WithLabelValues("dropped")},
		},
		freezes: servers.NewHistogram(prometheus.HistogramOpts{
			Name: "shardkv_move_freeze_seconds", Help: "How long a move from it kept callers waiting.", Buckets: durationBuckets,
		}),
	}
}

func (e events) count(record slog.Record) {
	for attr := range record.Attrs {
		switch {
		case attr.Key == "event" && attr.Value.String() == "disk-failed":
			e.diskFailure.Store(new(record.Message))
		case attr.Key == "event":
			for _, counter := range e.counters[attr.Value.String()] {
				counter.Inc()
			}
		case attr.Key == "frozen_seconds" && attr.Value.Kind() == slog.KindFloat64:
			e.freezes.Observe(attr.Value.Float64())
		}
	}
}

// Watch returns a logger that counts moves and elections on their way to
// logger, which must take records of the level Info. Call it once.
func (m *Member) Watch(logger *slog.Logger) *slog.Logger {
	countDroppedLines(m.registry, logger)
	return slog.New(countingHandler{logger.Handler(), m.events})
}

type countingHandler struct {
	slog.Handler
	events events
}

func (h countingHandler) Handle(ctx context.Context, record slog.Record) error {
	h.events.count(record)
	return h.Handler.Handle(ctx, record)
}

func (h countingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return countingHandler{h.Handler.WithAttrs(attrs), h.events}
}

func (h countingHandler) WithGroup(name string) slog.Handler {
	return countingHandler{h.Handler.WithGroup(name), h.events}
}
