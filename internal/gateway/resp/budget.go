package resp

import (
	"context"
	"sync"
	"sync/atomic"
)

const errNoMemory = refusal("the router holds too many large requests and replies; try again later")

// A budget counts the bytes that one connection holds. The first privateBytes
// are its own, so small commands work whatever other connections do. The rest
// come out of sharedBytes.
//
// Memory is taken in the middle of a request, where waiting could deadlock with
// other connections. So a connection waits only between requests.
type budget struct {
	shared *atomic.Int64
	freed  chan struct{}

	mu   sync.Mutex
	held int
}

func newBudget(shared *atomic.Int64) *budget {
	return &budget{shared: shared, freed: make(chan struct{}, 1)}
}

func (b *budget) take(n int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if borrowed := beyondPrivate(b.held+n) - beyondPrivate(b.held); borrowed > 0 && b.shared.Add(borrowed) > sharedBytes {
		b.shared.Add(-borrowed)
		return errNoMemory
	}
	b.held += n
	return nil
}

func (b *budget) give(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if borrowed := beyondPrivate(b.held) - beyondPrivate(b.held-n); borrowed > 0 {
		b.shared.Add(-borrowed)
		nudge(b.freed)
	}
	b.held -= n
}

// close gives back whatever is left, once nothing else uses b.
func (b *budget) close() { b.give(b.held) }

// awaitRoom returns when the connection may read another request.
func (b *budget) awaitRoom(ctx context.Context, beforeWait func()) error {
	for !b.hasRoom() && ctx.Err() == nil {
		beforeWait()
		select {
		case <-b.freed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// hasRoom leaves half of the shared bytes for the commands under way.
func (b *budget) hasRoom() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held <= privateBytes || b.held < pauseBytes && b.shared.Load() < sharedBytes/2
}

func beyondPrivate(held int) int64 { return int64(max(held-privateBytes, 0)) }

// nudge wakes the one goroutine that waits on c, now or when it next does.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
