package net

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABriefRequestThatWaitsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, began := newFixture(t, echo).dial(), time.Now()
		slow := begin(t.Context(), conn, "1h")
		synctest.Wait()
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() { requireEcho(t, conn, fmt.Sprint(i, []string{"ms", " at once"}[i%2])) })
		}
		callers.Wait()
		assert.Less(t, time.Since(began), time.Second)
		assert.NoError(t, <-slow)
	})
}

func TestBriefRequestsFromAPeerThatNeverReadsAreBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var handled atomic.Int64
		f := newFixture(t, func(context.Context, []byte) (Body, error) {
			handled.Add(1)
			return text(strings.Repeat("x", bufferBytes/4)), nil
		})
		f.send(greeting + strings.Repeat(header(2)+"xx", 4*maxCalls))
		synctest.Wait()
		require.Positive(t, handled.Load())
		assert.LessOrEqual(t, handled.Load(), int64(maxCalls))
		assert.Contains(t, <-f.logged, "does not read its replies")
	})
}
