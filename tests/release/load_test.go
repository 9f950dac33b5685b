package release

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

// initials are the first characters of a writer's keys, which so reach every range.
const initials = "0123456789abcdefghijklmnopqrstuvwxyz"

// A writer appends to each of its keys in turn, and reads the key back. A
// write that is lost or applied twice, or a stale read, shows in the value.
type writer struct {
	name    string
	caller  caller
	values  map[string]string // what has been acknowledged
	writes  atomic.Int64
	failure atomic.Pointer[error]
}

func (w *writer) writeNext(ctx context.Context) error {
	n := int(w.writes.Load())
	key := fmt.Sprintf("%c-%s", initials[n%len(initials)], w.name)
	suffix := fmt.Sprint(n/len(initials), ";")
	if err := w.caller.Append(ctx, key, suffix); err != nil {
		return fmt.Errorf("appending to %s: %w", key, err)
	}
	w.values[key] += suffix
	value, err := w.caller.Get(ctx, key)
	if err != nil {
		return fmt.Errorf("reading %s: %w", key, err)
	}
	if value != w.values[key] {
		return fmt.Errorf("%s is %q, not %q", key, value, w.values[key])
	}
	w.writes.Add(1)
	return nil
}

// A load is some writers that run until finish. No call of theirs may fail.
type load struct {
	t        *testing.T
	writers  []*writer
	stopping atomic.Bool
	running  sync.WaitGroup
}

// startLoad starts a writer for each caller, and returns once every key exists.
func startLoad(t *testing.T, callers map[string]caller) *load {
	t.Helper()
	l := &load{t: t}
	t.Cleanup(l.running.Wait)
	for name, c := range callers {
		w := &writer{name: name, caller: c, values: map[string]string{}}
		l.writers = append(l.writers, w)
		l.running.Go(func() {
			for !l.stopping.Load() {
				if err := w.writeNext(t.Context()); err != nil {
					w.failure.Store(&err)
					return
				}
			}
		})
	}
	l.awaitProgress()
	return l
}

// startLoad calls the cluster through today's Go client and router, and through
// the release's client and router.
func (d *deployment) startLoad() *load {
	d.t.Helper()
	return startLoad(d.t, map[string]caller{
		"go-client":       d.client,
		"current-router":  d.startRouter(current),
		"released-router": d.startRouter(released),
		"released-client": startPrompt(d.t, released, "client", d.target()...),
	})
}

// awaitProgress waits until every writer has written and read all its keys once more.
func (l *load) awaitProgress() {
	l.t.Helper()
	var targets []int64
	for _, w := range l.writers {
		targets = append(targets, w.writes.Load()+int64(len(initials))+1)
	}
	for i, w := range l.writers {
		cluster.Await(l.t, w.name, func() bool {
			l.requireNoFailure()
			return w.writes.Load() >= targets[i]
		})
	}
}

func (l *load) requireNoFailure() {
	l.t.Helper()
	for _, w := range l.writers {
		if err := w.failure.Load(); err != nil {
			require.NoError(l.t, *err, w.name)
		}
	}
}

// finish requires that calls still succeed, and returns the acknowledged values.
func (l *load) finish() map[string]string {
	l.t.Helper()
	l.awaitProgress()
	l.stopping.Store(true)
	l.running.Wait()
	l.requireNoFailure()
	acknowledged := map[string]string{}
	for _, w := range l.writers {
		l.t.Logf("%s made %d writes", w.name, w.writes.Load())
		maps.Copy(acknowledged, w.values)
	}
	return acknowledged
}
