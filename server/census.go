package server

import (
	"context"
	"iter"
	"time"

	"shardkv/internal/ext/load"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// A census waits this long after the last, so that counting costs a large store
// no more of its time than a small one.
const (
	censusPause       = time.Second
	censusPausePerKey = 5 * time.Microsecond
)

// A census is where the keys lay when the store had these figures.
type census struct {
	stored []protocol.KeyBucket
	of     storeFigures
}

type storeFigures struct {
	changed     uint64
	keys, bytes int
}

// loadReport returns what rides on a poll.
func (s *Server) loadReport() protocol.Load {
	held, now := s.state.figures()
	report := s.meter.Report(s.state.adopted().Placement, held)
	if last := s.lastCensus.Load(); last != nil {
		report.Stored, report.Current = last.stored, last.of.changed == now.changed
	}
	return report
}

func (s *Server) keepCensus(ctx context.Context) {
	for {
		_, now := s.state.figures()
		if last := s.lastCensus.Load(); last == nil || last.of != now {
			s.lastCensus.Store(s.state.takeCensus())
		}
		select {
		case <-time.After(max(censusPause, time.Duration(now.keys)*censusPausePerKey)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *state) takeCensus() *census {
	held, now := s.figures()
	return &census{load.KeyBuckets(held, now.keys, s.sizes), now}
}

func (s *state) figures() (held []keyspace.Span, now storeFigures) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.heldSpans(), storeFigures{s.changed, s.store.len(), s.store.bytes}
}

// sizes yields each key of span with its size, and lets writes in as it goes.
func (s *state) sizes(span keyspace.Span) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for more := true; more; {
			more = false
			effort := 0
			s.mu.RLock()
			for item := range s.store.within(span) {
				if effort++; effort > scanEffort {
					span.Start, more = item.Key, true
				}
				if more || !yield(item.Key, item.Size()) {
					break
				}
			}
			s.mu.RUnlock()
		}
	}
}
