package main

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/course"
)

func TestATestThatGrowsIsStoppedAndItsLineNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says how much memory a process uses")
	}
	c, output := newChecker(t, "greedy")
	c.maxTestBytes = 100 << 20
	assert.Zero(t, graded(t, c).Score)
	assert.Regexp(t, `stuck: the test used over 100 MB of memory: assignment/server.go:\d+ `, output.String())
}

func TestOnlyTheEndsOfALongOutputAreKept(t *testing.T) {
	var output boundedOutput
	for _, text := range slices.Concat([]string{"first"}, slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 50), []string{"last"}) {
		n, err := output.Write([]byte(text))
		require.NoError(t, err)
		require.Equal(t, len(text), n)
	}
	kept := output.String()
	assert.Less(t, len(kept), 3*outputTailBytes)
	assert.True(t, strings.HasPrefix(kept, "firstx") && strings.HasSuffix(kept, "xlast"))
}

func TestEveryTestGetsATurnThoughAllOfThemHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := checker{limit: time.Minute, deadline: time.Now().Add(gradingLimits * time.Minute)}
		time.Sleep(time.Minute) // for the build
		waiting := append(make([]course.Test, 35), course.Test{TimeFactor: 5})
		assert.Equal(t, c.limit, c.timeFor(waiting[0], waiting[1:]))
		for i, test := range waiting {
			limit := c.timeFor(test, waiting[i+1:])
			assert.GreaterOrEqual(t, limit, reservedTime-time.Second)
			time.Sleep(limit)
		}
		assert.False(t, time.Now().After(c.deadline))
	})
}
