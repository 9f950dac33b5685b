package resp

import (
	"context"
	"sync/atomic"
	"time"
)

// timeouts gives calls to the cluster their time limits. Those that begin close
// together share one, since a timer costs about as much as the rest of a GET.
type timeouts struct {
	life   context.Context
	latest atomic.Pointer[timeout]
}

type timeout struct {
	context.Context
	began time.Time
	stop  context.CancelFunc // never called: it is another call's too
}

// next returns a context that ends with the Server, or after callTimeout.
func (t *timeouts) next() context.Context {
	latest := t.latest.Load()
	if latest == nil || time.Since(latest.began) > timerSlack {
		latest = &timeout{began: time.Now()}
		latest.Context, latest.stop = context.WithTimeout(t.life, callTimeout+timerSlack)
		t.latest.Store(latest)
	}
	return latest.Context
}
