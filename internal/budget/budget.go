// Package budget bounds the memory that requests hold at the same time, so that
// many large requests wait or are refused instead of exhausting a process.
//
// A Pool is a number of bytes, and a Share is the part that one holder has. A
// holder may wait for bytes only while it has none. If two holders each kept
// half of the pool and waited for more, both would wait for ever.
package budget

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Pool is the bytes that all its Shares may hold together. It only counts,
// and allocates nothing. It is safe for concurrent use.
type Pool struct {
	bytes *semaphore.Weighted
	used  atomic.Int64 // A semaphore does not tell how much of it is taken.
}

// NewPool returns a Pool of capacity bytes.
func NewPool(capacity int) *Pool {
	return &Pool{bytes: semaphore.NewWeighted(int64(capacity))}
}

// Used returns the bytes that the pool's Shares hold now.
func (p *Pool) Used() int { return int(p.used.Load()) }

// A Share is the part of a Pool that one request or one connection holds. It is
// not safe for concurrent use.
type Share struct {
	pool *Pool
	held int
}

// NewShare returns a Share that holds nothing yet.
func (p *Pool) NewShare() *Share { return &Share{pool: p} }

// Await gives back what the share holds, and then waits until it can hold size
// bytes. Those who wait are served in order. If ctx ends first, Await returns
// ctx's error and the share is empty.
func (s *Share) Await(ctx context.Context, size int) error {
	s.Release()
	if err := s.pool.bytes.Acquire(ctx, int64(size)); err != nil {
		return err
	}
	s.record(size)
	return nil
}

// Resize makes the share hold size bytes, and reports whether it could do so
// without waiting. If it could not, the share is as it was. Shrinking always works.
func (s *Share) Resize(size int) bool {
	more := int64(size - s.held)
	switch {
	case more == 0:
		return true
	case more < 0:
		s.pool.bytes.Release(-more)
	case !s.pool.bytes.TryAcquire(more):
		return false
	}
	s.record(size)
	return true
}

// Release gives back all that the share holds. The share can be used again.
func (s *Share) Release() { s.Resize(0) }

func (s *Share) record(size int) {
	s.pool.used.Add(int64(size - s.held))
	s.held = size
}
