package rpc

import (
	"context"
	"sync/atomic"
	"time"
)

// A SharedTimeout lets calls that begin close together share one timer, which
// would otherwise be a good part of the cost of each. Its zero value is ready to use.
type SharedTimeout struct{ latest atomic.Pointer[timer] }

type timer struct {
	context.Context
	began time.Time
	stop  context.CancelFunc // never called: it is another call's too
}

// Next returns a context that ends with parent, or after limit less up to slack.
// Every call must give the same arguments.
func (s *SharedTimeout) Next(parent context.Context, limit, slack time.Duration) context.Context {
	latest := s.latest.Load()
	if latest == nil || time.Since(latest.began) > slack {
		latest = &timer{began: time.Now()}
		latest.Context, latest.stop = context.WithTimeout(parent, limit)
		s.latest.Store(latest)
	}
	return latest.Context
}
