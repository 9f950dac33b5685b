package resp

import "sync"

// A workerPool runs tasks on goroutines that stay for the next task. A new
// goroutine would have to grow its stack for each call to the cluster, and that
// would be an eighth of the router's work.
type workerPool struct {
	running sync.WaitGroup

	mu     sync.Mutex
	idle   []chan func() // each idle worker's inbox; the last is the likeliest to be in the cache
	closed bool
}

// run starts task at once, on a new goroutine if no worker is idle.
func (p *workerPool) run(task func()) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		p.running.Go(func() { p.work(task) })
		return
	}
	inbox := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	inbox <- task
}

func (p *workerPool) work(task func()) {
	inbox := make(chan func(), 1)
	for task != nil {
		task()
		if !p.becomeIdle(inbox) {
			return
		}
		task = <-inbox // nil once the pool is closed
	}
}

// becomeIdle reports whether a worker should wait for another task.
func (p *workerPool) becomeIdle(inbox chan func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdleWorkers {
		return false
	}
	p.idle = append(p.idle, inbox)
	return true
}

// close waits for the tasks under way, and ends every goroutine.
func (p *workerPool) close() {
	p.mu.Lock()
	for _, inbox := range p.idle {
		close(inbox)
	}
	p.idle = nil
	p.closed = true
	p.mu.Unlock()
	p.running.Wait()
}
