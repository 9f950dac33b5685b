package groups

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/tests/harness/cluster"
)

const writers = 8

// A load writes new keys all over the keyspace, and reads each back. It writes
// by Append, so a write that is applied twice shows.
type load struct {
	d       *deployment
	client  *client.ShardKvClient
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	acked    items
	rounds   [writers]int
	failures []error
	longest  time.Duration // that a write and its read took
}

// startLoad returns once the writes are flowing.
func (d *deployment) startLoad() *load {
	d.t.Helper()
	ctx, cancel := context.WithCancel(d.t.Context())
	l := &load{d: d, client: cluster.Dial(d.t, d.controller.addresses()), cancel: cancel, acked: items{}}
	d.t.Cleanup(l.running.Wait)
	for writer := range writers {
		l.running.Go(func() { l.write(ctx, writer) })
	}
	l.awaitProgress()
	return l
}

func (l *load) write(ctx context.Context, writer int) {
	for i := 0; ctx.Err() == nil; i++ {
		key, value := fmt.Sprintf("%c-%x", 'a'+(writer+i)%26, rand.Uint64()), fmt.Sprint(i, ";")
		began := time.Now()
		writeErr := l.client.Append(ctx, key, value)
		err := writeErr
		if err == nil {
			err = l.readBack(ctx, key, value)
		}

		l.mu.Lock()
		if writeErr == nil {
			l.acked[key] = value
		}
		if err != nil && ctx.Err() == nil {
			l.failures = append(l.failures, err)
		}
		l.rounds[writer]++
		l.longest = max(l.longest, time.Since(began))
		l.mu.Unlock()
	}
}

func (l *load) readBack(ctx context.Context, key, want string) error {
	got, err := l.client.Get(ctx, key)
	if err == nil && got != want {
		return fmt.Errorf("%s is %q, not %q", key, got, want)
	}
	return err
}

// awaitProgress waits until every writer has gone round the whole keyspace.
func (l *load) awaitProgress() {
	l.d.t.Helper()
	before := l.progress()
	cluster.Await(l.d.t, "the writers", func() bool {
		for writer, rounds := range l.progress() {
			if rounds <= before[writer]+26 {
				return false
			}
		}
		return true
	})
}

// progress fails the test if any call has failed.
func (l *load) progress() [writers]int {
	l.d.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	require.NoError(l.d.t, errors.Join(l.failures...))
	return l.rounds
}

// abandon gives up the calls under way, and returns the acknowledged writes.
func (l *load) abandon() items {
	l.cancel()
	l.running.Wait()
	return l.acked
}

// finish requires that writes still flow, that no call has failed, and that
// every acknowledged write is there.
func (l *load) finish() {
	l.d.t.Helper()
	l.awaitProgress()
	l.d.requireStored(l.abandon())
}
