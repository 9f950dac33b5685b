package metrics

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/security/reload"
)

// A Program is the kind of process that a Member watches.
type Program uint8

// The programs.
const (
	Server Program = 1 << iota
	Controller
)

// A Member is the metrics and the health of one server or controller process.
// Give the program Around as a middleware and Watch's logger, and serve Routes.
type Member struct {
	program  Program
	registry prometheus.Registerer
	scrape   http.Handler
	meters   [len(kinds)]*Meter
	events   events
	handler  atomic.Pointer[rpc.Handler] // nil until the program listens

	credentials reload.Credentials
}

// NewMember returns a Member that says "starting" until Around is called.
func NewMember(program Program) *Member {
	registry, scrape := newRegistry()
	m := &Member{program: program, registry: registry, scrape: scrape, events: newEvents(registry, program)}
	families := newMeters(registry, "shardkv", "kind")
	for k, kind := range kinds {
		if kind.programs&program != 0 {
			m.meters[k] = families.meter(kind.name)
		} else {
			m.meters[k] = families.meter(kinds[otherKind].name) // sent to the wrong program
		}
	}
	registry.MustRegister(vitalsCollector{m})
	return m
}

// Routes returns a mux with Path and HealthPath, to which more may be added.
func (m *Member) Routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET "+Path, m.scrape)
	mux.HandleFunc("GET "+HealthPath, m.serveHealth)
	return mux
}

// Around is the rpc.Middleware that meters requests.
func (m *Member) Around(next rpc.Handler) rpc.Handler {
	m.handler.Store(&next)
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch request.(type) {
		case *protocol.Watch, *protocol.WatchMembers:
			return next(ctx, request) // Its time is that until the next news.
		}
		meter, began := m.meters[kindOf(request)], time.Now()
		reply, err := next(ctx, request)
		calls, outcome := protocol.Calls(request), outcomeOf(err)
		if calls > 1 && outcome != OK && outcome != Unknown {
			return reply, err // Each call of a refused batch comes again, and counts then.
		}
		for range calls {
			meter.Record(outcome, began)
		}
		return reply, err
	}
}

// A condition is what a member says of itself. It asks nobody else.
type condition struct {
	*protocol.MemberStats
	*protocol.Event
	diskFailure string // empty while the disk works
}

var errStarting = errors.New("it is starting")

func (m *Member) inspect(ctx context.Context) (c condition, err error) {
	handler := m.handler.Load()
	if handler == nil {
		return c, errStarting
	}
	if c.MemberStats, err = protocol.Expect[*protocol.MemberStats]((*handler)(ctx, &protocol.Inspect{})); err != nil {
		return c, err
	}
	if failure := m.events.diskFailure.Load(); failure != nil {
		c.diskFailure = *failure
	}
	// Any event is news to a Watch that has seen none, so this does not wait.
	c.Event, err = protocol.Expect[*protocol.Event]((*handler)(ctx, &protocol.Watch{}))
	return c, err
}
