package client

import (
	"context"
	"sync"
	"time"
)

// backgroundTimeout bounds a background task. Servers do what is left of it by themselves.
const backgroundTimeout = 2 * time.Second

// backgroundTasks are the calls that a client goes on with after its caller has been answered.
type backgroundTasks struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (b *backgroundTasks) start(task func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.running.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
			defer cancel()
			task(ctx)
		})
	}
}

// close waits for the tasks that have started, and allows no more.
func (b *backgroundTasks) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.running.Wait()
}
