package resp

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBudgetPausesThenRefusesOnlyLargeHolders(t *testing.T) {
	var shared atomic.Int64
	greedy, medium, small := newBudget(&shared), newBudget(&shared), newBudget(&shared)
	require.NoError(t, medium.take(2*privateBytes))
	require.NoError(t, greedy.take(pauseBytes))
	assert.False(t, greedy.hasRoom())
	assert.True(t, medium.hasRoom())

	require.NoError(t, greedy.take(sharedBytes-pauseBytes))
	assert.False(t, medium.hasRoom())
	assert.ErrorIs(t, medium.take(1), errNoMemory)
	assert.NoError(t, small.take(privateBytes))
	assert.True(t, small.hasRoom())

	greedy.close()
	assert.True(t, medium.hasRoom())
	medium.close()
	small.close()
	assert.Zero(t, shared.Load())
}
