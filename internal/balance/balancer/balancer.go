package balancer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/trigger"
)

const (
	// DefaultPinTime is how long a range stays where an operator moved it.
	DefaultPinTime = 10 * time.Minute

	// The balancer makes a planning pass this often. In a large cluster a pass is
	// slow, so it then pauses for pauseFactor times as long as the pass took, which
	// leaves the controller time for other work.
	passInterval = 250 * time.Millisecond
	pauseFactor  = 4
	passTimeout  = 5 * time.Second
	maxDecisions = 100
)

// Options configure a Balancer.
type Options struct {
	Dynamic bool // without it, the Balancer only answers plan
	PinTime time.Duration
	Logger  *slog.Logger
}

// A Decision is something that the Balancer did or noticed, and why.
type Decision struct {
	At   time.Time
	Text string
	Step Step // if it gave ranges to a server
}

// A Balancer works beside one member of a controller, and acts while that leads.
type Balancer struct {
	Options
	life     context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	passes   *trigger.Trigger
	watch    watch
	assigned atomic.Bool // every key had an owner at the last pass

	mu        sync.Mutex
	pinsSeen  map[uint64]time.Time // by configuration; a new leader starts the time again
	decisions []Decision
}

// Start returns a Balancer, which begins work when a controller takes its Middleware.
func Start(options Options) *Balancer {
	options.PinTime = cmp.Or(options.PinTime, DefaultPinTime)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	b := &Balancer{Options: options, passes: trigger.New()}
	b.life, b.stop = context.WithCancel(context.Background())
	return b
}

// Close stops the Balancer, and waits until it has stopped.
func (b *Balancer) Close() {
	b.stop()
	b.running.Wait()
}

// Decisions returns the latest ones, oldest first.
func (b *Balancer) Decisions() []Decision {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.decisions)
}

// Middleware is an rpc.Middleware for one controller.
func (b *Balancer) Middleware(controller rpc.Handler) rpc.Handler {
	if b.Dynamic {
		b.running.Go(func() { b.run(controller) })
	}
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		switch request.(type) {
		case *protocol.QueryPlan:
			return b.plan(ctx, controller)
		case *protocol.Register:
			if b.Dynamic && !b.assigned.Load() {
				// So that every key has an owner by the time the first server says it is ready.
				defer func() { _ = b.passes.Await(ctx) }()
			}
		case *protocol.Pause:
			if !b.Dynamic {
				return nil, protocol.Refuse(protocol.Invalid, "this controller is static, so it has no balancer to pause or resume; start it with --dynamic")
			}
		}
		return controller(ctx, request)
	}
}

func (b *Balancer) run(controller rpc.Handler) {
	ticker := time.NewTicker(passInterval)
	defer ticker.Stop()
	b.passes.Serve(b.life, ticker.C, func(context.Context) error {
		began := time.Now()
		b.planningPass(controller)
		ticker.Reset(max(passInterval, min(pauseFactor*time.Since(began), passTimeout)))
		return nil
	})
	b.passes.Fail(b.life.Err())
}

// planningPass gives at most one command. If that is refused, a later pass plans again.
func (b *Balancer) planningPass(controller rpc.Handler) {
	ctx, cancel := context.WithTimeout(b.life, passTimeout)
	defer cancel()
	survey, err := protocol.Expect[*protocol.Survey](controller(ctx, &protocol.QuerySurvey{}))
	if err != nil {
		b.watch = watch{} // Another member leads.
		return
	}
	c := ClusterOf(survey)
	b.assigned.Store(len(c.Owners.Gaps(keyspace.Span{})) == 0)
	expired := b.pin(c, survey.Marks.Pins)
	if survey.Marks.Paused {
		b.watch = watch{}
		return
	}
	now := time.Now() // before any move that this pass causes
	steps, remark := b.watch.next(c, now)
	if remark != "" {
		b.decide(Decision{At: now, Text: remark}, "balancer-rests")
	}
	if len(steps)+len(expired) == 0 {
		return
	}
	command := rebalance(survey.Status.Number, steps)
	command.Unpin = expired
	if _, err := controller(ctx, command); err != nil {
		b.Logger.Debug(fmt.Sprintf("balancer: a plan was not taken up: %v", err), "event", "plan-refused")
		return
	}
	if len(expired) > 0 {
		text := fmt.Sprintf("unpin %s: an operator moved it %v ago", c.Placement.Summarize(expired), b.PinTime)
		b.decide(Decision{At: now, Text: text}, "unpinned")
	}
	for _, step := range steps {
		b.decide(Decision{At: now, Text: c.describe(step), Step: step}, "rebalanced")
	}
}

// pin puts the pins that still hold into c, and returns the others.
func (b *Balancer) pin(c *Cluster, pins []protocol.Pin) (expired []keyspace.Span) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.pinsSeen
	b.pinsSeen = map[uint64]time.Time{}
	for _, pin := range pins {
		b.pinsSeen[pin.Number] = cmp.Or(before[pin.Number], time.Now())
		if time.Since(b.pinsSeen[pin.Number]) < b.PinTime {
			c.Pinned.Set(pin.Span, struct{}{})
		} else {
			expired = append(expired, pin.Span)
		}
	}
	return expired
}

func (b *Balancer) decide(decision Decision, event string) {
	b.Logger.Info("balancer: "+decision.Text, "event", event)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.decisions = append(b.decisions[max(0, len(b.decisions)+1-maxDecisions):], decision)
}

func (b *Balancer) plan(ctx context.Context, controller rpc.Handler) (protocol.Message, error) {
	survey, err := protocol.Expect[*protocol.Survey](controller(ctx, &protocol.QuerySurvey{}))
	if err != nil {
		return nil, err
	}
	c, plan := ClusterOf(survey), &protocol.Plan{}
	if !b.Dynamic {
		plan.Lines = []string{"the controller is static, and does none of this by itself"}
	} else {
		b.pin(c, survey.Marks.Pins)
		if survey.Marks.Paused {
			plan.Lines = []string{"the balancer is paused; resume starts it again"}
		}
	}
	plan.Lines = append(plan.Lines, explain(c)...)
	return plan, nil
}
