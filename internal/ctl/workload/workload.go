// Package workload checks a cluster's first promise from outside: it writes
// keys, records the writes that were acknowledged, and later looks for them.
package workload

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// workers is how many calls Load and Verify keep in flight.
const workers = 16

// A Store is a client of the cluster, or a Router.
type Store interface {
	// Get fails with client.ErrNotFound if the key is missing.
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
}

// A Write is a key and the value that it was given.
type Write struct{ Key, Value string }

// A series names one run's writes. No two runs share a key, so a write whose
// outcome is unknown can never replace one that was acknowledged.
type series string

func newSeries() series { return series(rand.Text()[:10]) }

// write varies a key's first character, so that consecutive writes reach every
// range within moments.
func (s series) write(n int) Write {
	const (
		initials = "0123456789abcdefghijklmnopqrstuvwxyz"
		stride   = 13 // shares no factor with len(initials)
	)
	return Write{
		Key:   fmt.Sprintf("%c-kvctl-%s-%d", initials[n*stride%len(initials)], s, n),
		Value: fmt.Sprintf("write %d of %s", n, s),
	}
}

// forEach calls do with each number below count, until one call fails.
func forEach(ctx context.Context, count int, do func(ctx context.Context, n int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range workers {
		group.Go(func() error {
			for n := int(taken.Add(1)) - 1; n < count; n = int(taken.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(ctx, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
