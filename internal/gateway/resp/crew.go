package resp

import "sync"

// A crew is goroutines that stay for the next task. A new one would have to grow
// its stack for each call to the cluster, which is an eighth of the router's work.
type crew struct {
	running sync.WaitGroup

	mu     sync.Mutex
	idle   []chan func() // the last is the likeliest to be in the cache
	closed bool
}

// run starts task at once, on a new goroutine if none is idle.
func (c *crew) run(task func()) {
	c.mu.Lock()
	last := len(c.idle) - 1
	if last < 0 {
		c.mu.Unlock()
		c.running.Go(func() { c.work(task) })
		return
	}
	worker := c.idle[last]
	c.idle = c.idle[:last]
	c.mu.Unlock()
	worker <- task
}

func (c *crew) work(task func()) {
	for next := make(chan func(), 1); task != nil; task = <-next {
		if task(); !c.rest(next) {
			return
		}
	}
}

// rest reports whether a worker is to wait for another task.
func (c *crew) rest(worker chan func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == maxIdleWorkers {
		return false
	}
	c.idle = append(c.idle, worker)
	return true
}

// close waits for the tasks under way, and ends every goroutine.
func (c *crew) close() {
	c.mu.Lock()
	for _, worker := range c.idle {
		close(worker)
	}
	c.idle, c.closed = nil, true
	c.mu.Unlock()
	c.running.Wait()
}
