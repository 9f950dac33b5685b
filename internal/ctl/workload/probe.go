package workload

import (
	"context"
	"time"
)

// probeInterval is the least time from one attempt to the next, and so the
// finest pause that a probe can tell.
const probeInterval = 5 * time.Millisecond

// A ProbeResult is what one writer saw of the cluster.
type ProbeResult struct {
	Acknowledged, Refused int
	FirstRefusal          error
	// LongestPause is the longest time without an acknowledgement, counting from
	// the start and up to the end.
	LongestPause time.Duration
}

// Probe writes new keys one at a time, for the duration or until ctx ends. The
// last attempt may run past the duration: cutting it short would hide a pause.
func Probe(ctx context.Context, store Store, acked *Recorder, duration time.Duration) (result ProbeResult, err error) {
	writes := newSeries()
	pace := time.NewTicker(probeInterval)
	defer pace.Stop()
	began := time.Now()
	lastAcknowledged := began
	for n := 0; err == nil && ctx.Err() == nil && time.Since(began) < duration; n++ {
		w := writes.write(n)
		refusal := store.Put(ctx, w.Key, w.Value)
		result.LongestPause = max(result.LongestPause, time.Since(lastAcknowledged))
		switch {
		case refusal == nil:
			lastAcknowledged = time.Now()
			if err = acked.Record(w); err == nil {
				result.Acknowledged++
			}
		case ctx.Err() == nil:
			result.Refused++
			if result.Refused == 1 {
				result.FirstRefusal = refusal
			}
		}
		<-pace.C
	}
	return result, err
}
