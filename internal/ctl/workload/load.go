package workload

import (
	"context"
	"sync/atomic"
)

// Load writes count new keys. It stops at the first failure, and returns how
// many writes it has recorded.
func Load(ctx context.Context, store Store, acked *Recorder, count int) (int, error) {
	writes := newSeries()
	var recorded atomic.Int64
	err := forEach(ctx, count, func(ctx context.Context, n int) error {
		w := writes.write(n)
		if err := store.Put(ctx, w.Key, w.Value); err != nil {
			return err
		}
		if err := acked.Record(w); err != nil {
			return err
		}
		recorded.Add(1)
		return nil
	})
	return int(recorded.Load()), err
}
