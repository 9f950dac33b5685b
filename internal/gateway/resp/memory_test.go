package resp

import (
	"testing"

	"shardkv/internal/budget"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAccountPausesThenRefusesOnlyLargeHolders(t *testing.T) {
	pool := budget.NewPool(sharedBytes)
	greedy, medium, small := newAccount(pool), newAccount(pool), newAccount(pool)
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
	assert.Zero(t, pool.Used())
}
