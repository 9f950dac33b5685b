package heap

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheDefaultLimitStaysClearOfEachCap(t *testing.T) {
	root := fstest.MapFS{
		"proc/self/limits": {Data: []byte("Max data size  unlimited  unlimited  bytes\nMax address space  unlimited  unlimited  bytes\n")},
		"proc/self/status": {Data: []byte("VmSize:\t 1048576 kB\n")},
		"proc/self/cgroup": {Data: []byte("0::/\n")},
	}
	assert.Zero(t, defaultLimit(root, math.MaxInt64))
	assert.EqualValues(t, 1<<30, defaultLimit(root, 1<<30))

	root["proc/self/limits"].Data = []byte("Max address space  2147483648  unlimited  bytes\n")
	assert.EqualValues(t, 720<<20, defaultLimit(root, 1<<30))

	root["sys/fs/cgroup/memory.max"] = &fstest.MapFile{Data: []byte("134217728\n")}
	assert.EqualValues(t, 96<<20, defaultLimit(root, 1<<30))
}
