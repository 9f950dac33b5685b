package bulk

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shardkv/client"
)

// concurrentPuts is how many keys with deadlines are written at once. Each needs a call of its own.
const concurrentPuts = 64

// Puts are keys to be written together. For a repeated key, the last one wins.
type Puts struct {
	keys, values []string
	deadlines    map[string]time.Time
}

// Add takes the zero Time for a key with no lifetime.
func (p *Puts) Add(key, value string, deadline time.Time) {
	p.keys, p.values = append(p.keys, key), append(p.values, value)
	if deadline.IsZero() {
		delete(p.deadlines, key)
		return
	}
	if p.deadlines == nil {
		p.deadlines = map[string]time.Time{}
	}
	p.deadlines[key] = deadline
}

// Len returns how many times Add was called.
func (p *Puts) Len() int { return len(p.keys) }

// Write stores each key together with its deadline. If it may have stored some
// and not others, it fails with client.ErrUnknownOutcome.
func (p *Puts) Write(ctx context.Context, cluster *client.ShardKvClient) error {
	var keys, values []string
	expiring := map[string]string{}
	for i, key := range p.keys {
		if _, expires := p.deadlines[key]; expires {
			expiring[key] = p.values[i]
		} else {
			keys, values = append(keys, key), append(values, p.values[i])
		}
	}

	var failed, wroteSome atomic.Bool
	var writing errgroup.Group
	writing.SetLimit(concurrentPuts)
	for key, value := range expiring {
		if failed.Load() {
			break
		}
		writing.Go(func() error {
			err := cluster.PutUntil(ctx, key, value, p.deadlines[key])
			if err == nil || errors.Is(err, client.ErrUnknownOutcome) {
				wroteSome.Store(true)
			}
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	err := writing.Wait()
	if err == nil {
		err = cluster.MultiPut(ctx, keys, values)
	}
	if err != nil && wroteSome.Load() && !errors.Is(err, client.ErrUnknownOutcome) {
		return fmt.Errorf("%w: %w", client.ErrUnknownOutcome, err)
	}
	return err
}
