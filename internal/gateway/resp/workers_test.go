package resp

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestWorkerPoolNeverQueuesAndKeepsFewIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks = maxIdleWorkers + 10
		var pool workerPool
		defer pool.close() // A goroutine that outlived it would fail the test.
		for range 2 {
			var begun atomic.Int32
			release := make(chan struct{})
			for range tasks {
				pool.run(func() { begun.Add(1); <-release })
			}
			synctest.Wait()
			assert.EqualValues(t, tasks, begun.Load())
			assert.Empty(t, pool.idle)
			close(release)
			synctest.Wait()
			assert.Len(t, pool.idle, maxIdleWorkers)
		}
	})
}
