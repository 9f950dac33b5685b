package router

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"shardkv/client"
)

// A budget bounds the bytes of large values that requests hold at once.
type budget struct{ bytes *semaphore.Weighted }

func newBudget() budget { return budget{semaphore.NewWeighted(largeValueBudget)} }

// A share is the part of a budget that one request holds.
type share struct {
	budget
	held int64
}

func (b budget) share() *share { return &share{budget: b} }

func cost(size int) int64 {
	if size <= smallValueBytes {
		return 0
	}
	return int64(size)
}

// await waits for room for a value. The share must be empty: requests that
// held some room and waited for more could deadlock.
func (s *share) await(ctx context.Context, size int) error {
	if err := s.bytes.Acquire(ctx, cost(size)); err != nil {
		return fmt.Errorf("%w: the router is busy with other large values; try again", client.ErrUnavailable)
	}
	s.held = cost(size)
	return nil
}

// resize makes the share fit a value, if that takes no wait.
func (s *share) resize(size int) (ok bool) {
	switch more := cost(size) - s.held; {
	case more < 0:
		s.bytes.Release(-more)
	case more > 0 && !s.bytes.TryAcquire(more):
		return false
	}
	s.held = cost(size)
	return true
}

func (s *share) release() { s.resize(0) }
