package resp

import (
	"context"

	"shardkv/internal/rpc"
)

// timeouts gives calls to the cluster their time limits.
type timeouts struct {
	life   context.Context
	timers rpc.SharedTimeout
}

// next returns a context that ends with the Server, or after callTimeout.
func (t *timeouts) next() context.Context {
	return t.timers.Next(t.life, callTimeout+timerSlack, timerSlack)
}
