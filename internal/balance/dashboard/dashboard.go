// Package dashboard is the page on a controller's HTTP port. It only reads.
//
// The page asks for a view twice a second. A view is cut from a snapshot of the
// controller, which all open pages share, and from a journal of recent moves,
// since most moves begin and end between two snapshots. While no page is open,
// only the journal is kept.
package dashboard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/balance/balancer"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/net"
)

const (
	surveyTimeout = 2 * time.Second
	// A snapshot is reused for minReuse, or for reuseFactor times as long as it
	// took, so that watching a huge cluster does not keep its controller busy.
	minReuse    = 200 * time.Millisecond
	maxReuse    = 5 * time.Second
	reuseFactor = 10
)

// Options configure a Dashboard. None is required.
type Options struct {
	// Decisions returns the balancer's recent decisions, oldest first. It is nil
	// on a static controller.
	Decisions func() []balancer.Decision
	// Listen is the HTTP address as the operator wrote it. On loopback, its host
	// is the only name besides localhost to which the dashboard answers.
	Listen string
	// URL is where the page is served, and Network is how to ask the controller's
	// other members for theirs. Without them, no page links to another.
	URL     string
	Network net.Network
}

// A Dashboard is an http.Handler for / and for everything under /dashboard/.
// It starts no goroutine, and needs no closing.
type Dashboard struct {
	options    Options
	controller atomic.Pointer[rpc.Handler]
	journal    journal

	mu      sync.Mutex // held during a survey, so that pages share it
	latest  *snapshot  // nil, like failure, once it is too old
	failure error
	numbers numbering
}

// New returns a Dashboard of the controller that is then given its Middleware.
func New(options Options) *Dashboard {
	return &Dashboard{options: options, journal: journal{since: time.Now(), decisions: options.Decisions}}
}

// Middleware is the rpc.Middleware through which the dashboard sees a controller.
func (d *Dashboard) Middleware(next rpc.Handler) rpc.Handler {
	d.controller.Store(&next)
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if d.journal.missedBegin(request) {
			if status, err := protocol.Expect[*protocol.Status](next(ctx, &protocol.QueryStatus{})); err == nil {
				d.journal.adopt(status)
			}
		}
		d.journal.noteRequest(request)
		cause := causeOf(request)
		cause.at = time.Now() // before any move that it causes
		reply, err := next(ctx, request)
		if err != nil {
			return reply, err
		}
		if cause.text != "" {
			d.journal.noteCause(cause)
		}
		d.journal.noteReply(request, reply)
		d.tellURL(ctx, reply)
		return reply, nil
	}
}

func (d *Dashboard) snapshot() (*snapshot, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest == nil && d.failure == nil {
		began := time.Now()
		d.latest, d.failure = d.survey()
		time.AfterFunc(min(max(minReuse, reuseFactor*time.Since(began)), maxReuse), d.forget)
	}
	return d.latest, d.failure
}

func (d *Dashboard) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest, d.failure = nil, nil
}

// survey does not use a request's context: other pages wait for the same answer.
func (d *Dashboard) survey() (*snapshot, error) {
	controller := d.controller.Load()
	if controller == nil {
		return nil, protocol.Refuse(protocol.Busy, "the controller is starting")
	}
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	survey, err := protocol.Expect[*protocol.Survey]((*controller)(ctx, &protocol.QuerySurvey{}))
	if err != nil {
		return nil, err
	}
	d.journal.adopt(&survey.Status)
	d.numbers = d.numbers.next(survey.Config.Groups)
	return newSnapshot(survey, d.numbers), nil
}
