package heap

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGrowthHasAFloorAndThenAPercentage(t *testing.T) {
	assert.Equal(t, 200, percentFor(0, LeastGrowth, false))
	assert.Equal(t, 50, percentFor(16<<20, LeastGrowth, false))
	assert.Equal(t, 15, percentFor(1<<30, LeastGrowth, false))
	assert.Equal(t, 40, percentFor(1<<30, LeastGrowth, true))
}
