package heap

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestGrowthHasAFloorAndThenAPercentage(t *testing.T) {
	assert.Equal(t, 200, percentFor(0, LeastGrowth, burst{}))
	assert.Equal(t, 50, percentFor(16<<20, LeastGrowth, burst{}))
	assert.Equal(t, 15, percentFor(1<<30, LeastGrowth, burst{}))
}

func TestTheAllowanceFollowsTheMoveAndTheMemory(t *testing.T) {
	const mib, plenty = 1 << 20, 1 << 40
	assert.Equal(t, 200, percentFor(0, LeastGrowth, burst{100, plenty}), "an empty range")
	assert.Equal(t, 40, percentFor(1024*mib, LeastGrowth, burst{16 * mib, plenty}))
	assert.EqualValues(t, 256*mib, burst{1024 * mib, plenty}.allowance(10*mib), "one move after another")
	assert.EqualValues(t, 25*mib, burst{1024 * mib, 150 * mib}.allowance(50*mib))
	assert.Zero(t, burst{1024 * mib, 150 * mib}.allowance(200*mib))
}

func TestTheLowestMemoryLimitCounts(t *testing.T) {
	files := fstest.MapFS{}
	write := func(name, text string) { files[name] = &fstest.MapFile{Data: []byte(text)} }
	write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:    4000 kB\n")
	assert.EqualValues(t, 4000*1024+5, memoryLimit(files, 5))

	write("proc/self/cgroup", "0::/slice/unit\n")
	write("sys/fs/cgroup/slice/unit/memory.max", "max\n")
	write("sys/fs/cgroup/slice/memory.max", "3000\n")
	assert.EqualValues(t, 3000, memoryLimit(files, 5))

	write("proc/self/cgroup", "5:cpu:/other\n4:memory:/container\n")
	write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n")
	assert.EqualValues(t, 2000, memoryLimit(files, 5))
}

func TestMemoryIsGivenBackOnlyAfterRealGrowth(t *testing.T) {
	const mib = 1 << 20
	assert.False(t, settling{}.hasGrown(LeastGrowth))
	assert.True(t, settling{}.hasGrown(2*LeastGrowth))
	assert.False(t, settling{liveBytes: 1000 * mib}.hasGrown(1200*mib))
	assert.True(t, settling{liveBytes: 1000 * mib}.hasGrown(1300*mib))
}
