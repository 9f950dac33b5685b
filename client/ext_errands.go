package client

import (
	"context"
	"sync"
	"time"
)

// errandTimeout bounds an errand. Servers do what is left of it by themselves.
const errandTimeout = 2 * time.Second

// errands are the calls that a client goes on with after its caller has been answered.
type errands struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (e *errands) start(errand func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.running.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), errandTimeout)
			defer cancel()
			errand(ctx)
		})
	}
}

// close waits for the errands that have started, and allows no more.
func (e *errands) close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.running.Wait()
}
