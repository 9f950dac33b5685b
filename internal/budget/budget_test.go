package budget

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSharesNeverHoldMoreThanThePool(t *testing.T) {
	pool := NewPool(10)
	first, second := pool.NewShare(), pool.NewShare()
	require.True(t, first.Resize(6))
	require.True(t, second.Resize(4))
	assert.False(t, second.Resize(5))
	assert.Equal(t, 10, pool.Used(), "a refusal must change nothing")

	assert.True(t, first.Resize(5))
	assert.True(t, second.Resize(5))
	first.Release()
	second.Release()
	second.Release()
	assert.Zero(t, pool.Used())
}

func TestTwoHoldersThatWaitForMoreDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(10)
		shares := []*Share{pool.NewShare(), pool.NewShare()}
		for _, share := range shares {
			require.True(t, share.Resize(5))
		}
		results := make(chan error)
		for _, share := range shares {
			go func() {
				err := share.Await(t.Context(), 10)
				share.Release()
				results <- err
			}()
		}
		assert.NoError(t, <-results)
		assert.NoError(t, <-results)
		assert.Zero(t, pool.Used())
	})
}

func TestAWaitThatTimesOutHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(10)
		require.True(t, pool.NewShare().Resize(6))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, pool.NewShare().Await(ctx, 5), context.DeadlineExceeded)
		assert.Equal(t, 6, pool.Used())
	})
}
