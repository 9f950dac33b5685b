package load

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/store"
)

// After a count of the keys comes this pause, or pauseFactor times as long as the
// count took. So counting costs a large store no more of its time than a small one.
const (
	countPause  = time.Second
	pauseFactor = 20
)

type reporter struct {
	host      ext.Host
	meter     Meter
	lastCount atomic.Pointer[keyCount]
}

// A keyCount is where the keys lay when the store had these figures.
type keyCount struct {
	buckets []protocol.KeyBucket
	of      storeFigures
}

type storeFigures struct {
	changedIn uint64
	store.Stats
}

// Extension adds a load report to each of host's polls. A server that does not
// poll measures nothing, and only answers QueryKeyStats.
func Extension(host ext.Host, polls bool) ext.Extension {
	r := &reporter{host: host}
	if !polls {
		return ext.Extension{Serve: r.serve}
	}
	return ext.Extension{Serve: r.serve, Lead: r.lead, Report: r.report}
}

func (r *reporter) serve(next rpc.Handler) rpc.Handler {
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		var keys []string
		switch m := request.(type) {
		case *protocol.Read:
			keys = m.Keys
		case *protocol.Write:
			keys = m.Keys
		case *protocol.LockKeys:
			keys = protocol.KeysOf(m.Keys)
		case *protocol.CommitTxn:
			if m.Txn.Stamp == 0 { // Otherwise its keys were counted where they were locked.
				keys = protocol.KeysOf(m.Keys)
			}
		case *protocol.QueryKeyStats:
			return r.keyStats(ctx)
		}
		reply, err := next(ctx, request)
		if err == nil && len(keys) > 0 {
			r.meter.Note(keys)
		}
		return reply, err
	}
}

func (r *reporter) keyStats(ctx context.Context) (protocol.Message, error) {
	// The count takes the lock in steps, so this only checks that the server may answer.
	_, err := r.host.ServeView(ctx, 0, func(ext.State) (protocol.Message, error) { return &protocol.Done{}, nil })
	if err != nil {
		return nil, err
	}
	count, err := r.countKeys()
	if err != nil {
		return nil, err
	}
	return &protocol.Load{Stored: count.buckets}, nil
}

func (r *reporter) report(poll *protocol.Poll) {
	placement, held, now := r.look()
	poll.Load = r.meter.Report(placement, held)
	if last := r.lastCount.Load(); last != nil {
		poll.Load.Stored = last.buckets
		poll.Load.Current = last.of.changedIn == now.changedIn
	}
}

func (r *reporter) lead(ctx context.Context) {
	r.meter.Reset()
	for {
		began := time.Now()
		_, _, now := r.look()
		if last := r.lastCount.Load(); last == nil || last.of != now {
			// If the store fails, the old count is better than one that makes the server look empty.
			if count, err := r.countKeys(); err == nil {
				r.lastCount.Store(count)
			}
		}
		if rpc.Sleep(ctx, max(countPause, pauseFactor*time.Since(began))) != nil {
			return
		}
	}
}

func (r *reporter) look() (placement keyspace.Placement, held []keyspace.Span, now storeFigures) {
	r.host.View(func(s ext.State) {
		placement, held = s.Config().Placement, s.HeldSpans()
		now = storeFigures{s.ChangedIn(), s.Store().Stats()}
	})
	return placement, held, now
}

func (r *reporter) countKeys() (*keyCount, error) {
	_, held, now := r.look()
	c := newKeyCutter(now.Stats)
	for _, span := range held {
		parts, err := r.estimate(span)
		if err != nil {
			return nil, err
		}
		if parts == nil {
			c.addKeys(span, r.sizes(span))
		} else {
			c.addParts(span, parts)
		}
	}
	return &keyCount{c.buckets(), now}, nil
}

// estimate returns nil if the keys of span should be walked.
func (r *reporter) estimate(span keyspace.Span) ([]store.Part, error) {
	var estimator store.Estimator
	r.host.View(func(s ext.State) { estimator, _ = s.Store().(store.Estimator) })
	if estimator == nil {
		return nil, nil
	}
	return estimator.Estimate(span)
}

// sizes yields each key of span with its size, and lets writes in as it goes.
// The count is only an estimate, so a store that fails just ends it.
func (r *reporter) sizes(span keyspace.Span) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for more := true; more; {
			more = false
			r.host.View(func(s ext.State) {
				visited := 0
				for row, err := range store.Values(s.Store(), span) {
					if err != nil {
						return
					}
					visited++
					if visited > ext.RowsPerView {
						span.Start, more = row.Key, true
						return
					}
					if !yield(row.Key, row.Size()) {
						return
					}
				}
			})
		}
	}
}
