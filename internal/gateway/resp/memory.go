package resp

import (
	"context"
	"sync"

	"shardkv/internal/budget"
)

const errNoMemory = refusal("the router holds too many large requests and replies; try again later")

// An account counts the bytes that one connection holds. The first privateBytes
// are its own, so small commands work whatever other connections do. The rest
// come out of a pool of sharedBytes, which all connections share.
//
// Memory is taken in the middle of a request, where waiting could deadlock with
// other connections. So take never waits, and the connection calls awaitRoom
// between requests instead.
type account struct {
	pool  *budget.Pool
	freed chan struct{} // has a value if awaitRoom should check again

	mu       sync.Mutex
	held     int
	borrowed *budget.Share // the part of held that is beyond privateBytes
}

func newAccount(pool *budget.Pool) *account {
	return &account{pool: pool, freed: make(chan struct{}, 1), borrowed: pool.NewShare()}
}

// take adds n bytes to the account, or returns errNoMemory.
func (a *account) take(n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.borrowed.Resize(beyondPrivate(a.held + n)) {
		return errNoMemory
	}
	a.held += n
	return nil
}

// give returns n bytes that were taken.
func (a *account) give(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wasBorrowing := a.held > privateBytes
	a.held -= n
	if !wasBorrowing {
		return
	}
	a.borrowed.Resize(beyondPrivate(a.held))
	select {
	case a.freed <- struct{}{}:
	default: // The reader has a notification already.
	}
}

// close gives back whatever is left, once nothing else uses the account.
func (a *account) close() { a.give(a.held) }

// awaitRoom returns when the connection may read another request.
func (a *account) awaitRoom(ctx context.Context, beforeWait func()) error {
	for !a.hasRoom() && ctx.Err() == nil {
		beforeWait()
		select {
		case <-a.freed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// hasRoom leaves half of the pool for the commands that are under way.
func (a *account) hasRoom() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held <= privateBytes {
		return true
	}
	return a.held < pauseBytes && a.pool.Used() < sharedBytes/2
}

func beyondPrivate(held int) int { return max(held-privateBytes, 0) }
