package console

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxBacklogBytes = 1 << 20
	// A write that has taken stallTimeout means that nobody reads stderr.
	stallTimeout = 2 * time.Second
	// drainTimeout bounds the wait for a reader that is only slow.
	drainTimeout = 10 * time.Second
)

// A backlog holds lines until stderr takes them. A write to a pipe that nobody
// reads blocks for ever, and a server may log while it holds a lock. So only the
// backlog's own goroutine writes, and that goroutine runs only while lines wait.
type backlog struct {
	write      func(line string)
	reportDrop func(lines int)
	// mayGiveUp is set in a program that logs, which must serve and stop whoever
	// reads. Any other program waits for its reader, which may be a pager.
	mayGiveUp   atomic.Bool
	droppedEver atomic.Uint64

	mu      sync.Mutex
	lines   []string // oldest first
	bytes   int
	dropped int      // since the last report
	current *attempt // nil while the goroutine is not running
}

// An attempt is the writing of one line.
type attempt struct {
	began time.Time
	done  chan struct{}
}

func newAttempt() *attempt {
	return &attempt{began: time.Now(), done: make(chan struct{})}
}

// add never waits. A full backlog drops its oldest lines, because the newest
// ones say what the program is doing now, or why it ended.
func (b *backlog) add(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.lines) > 0 && b.bytes+len(line) > maxBacklogBytes {
		b.removeOldest()
		b.dropped++
		b.droppedEver.Add(1)
	}
	b.lines = append(b.lines, line)
	b.bytes += len(line)
	if b.current == nil {
		b.current = newAttempt()
		go b.writeAll()
	}
}

func (b *backlog) removeOldest() string {
	line := b.lines[0]
	b.lines[0] = ""
	b.lines = b.lines[1:]
	b.bytes -= len(line)
	return line
}

func (b *backlog) writeAll() {
	for {
		line, dropped, ok := b.next()
		if !ok {
			return
		}
		if dropped > 0 {
			b.reportDrop(dropped)
		}
		b.write(line)
	}
}

// next ends the current attempt, and begins another if a line is waiting. It
// also returns how many lines were dropped just before that line.
func (b *backlog) next() (line string, dropped int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.current.done)
	if len(b.lines) == 0 {
		b.current = nil
		return "", 0, false
	}
	b.current = newAttempt()
	dropped = b.dropped
	b.dropped = 0
	return b.removeOldest(), dropped, true
}

// drain returns when every line has been written, or stderr has proved too slow.
func (b *backlog) drain() {
	tooLong := time.After(drainTimeout)
	for {
		b.mu.Lock()
		current := b.current
		b.mu.Unlock()
		if current == nil {
			return
		}
		if !b.mayGiveUp.Load() {
			<-current.done
			continue
		}
		stalled := time.After(stallTimeout - time.Since(current.began))
		select {
		case <-current.done:
		case <-stalled:
			return
		case <-tooLong:
			return
		}
	}
}
