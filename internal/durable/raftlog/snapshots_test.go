package raftlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const mib = 1 << 20

// snapshotted returns the bytes of all the snapshots that are taken while the log
// gets count entries of 1 MiB, each of which changes the state's size by growth.
func snapshotted(stateBytes, count, growth int) (written int) {
	s := &snapshots{bytes: stateBytes}
	s.countFrom(stateBytes)
	for range count {
		s.logBytes += mib
		stateBytes += growth
		if s.isDue(stateBytes, defaultSnapshotBytes) {
			s.countFrom(stateBytes)
			s.bytes = stateBytes
			written += stateBytes
		}
	}
	return written
}

func TestAGrowingStateIsWrittenAtMostTwiceOver(t *testing.T) {
	for _, size := range []int{125, 625, 6250} {
		assert.LessOrEqual(t, snapshotted(0, size, mib), 2*size*mib)
	}
}

func TestOverwritesKeepTheLogOfALargeStateShort(t *testing.T) {
	assert.Equal(t, 1024*mib, snapshotted(1024*mib, longLogBytes/mib, 0))
}
