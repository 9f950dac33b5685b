package resp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/client"
)

func TestGlobPrefix(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "", "*a": "", "user:*": "user:", "a?c": "a", "a[b]c": "a", `a\*b*c`: "a*b", `a\`: `a\`, "a]": "a]",
	} {
		_, prefix := compileGlob(pattern)
		assert.Equal(t, want, prefix, pattern)
	}
}

func TestGlobOfManyStarsEnds(t *testing.T) {
	g, _ := compileGlob(strings.Repeat("a*", 200) + "b")
	assert.False(t, g.matches(strings.Repeat("a", 4096)))
	assert.True(t, g.matches(strings.Repeat("a", 4095)+"b"))
}

func TestALongScanSparesASlowOnesCursor(t *testing.T) {
	const capacity = 100
	table, far := newCursorTable(), client.Cursor(strings.Repeat("x", cursorTableBytes/capacity))
	known := func(number uint64) bool { _, ok := table.find(number); return ok }
	slow, long := table.add("slow", 0), table.add(far, 0)
	for range 3 * capacity {
		assert.True(t, known(long))
		next := table.add(far, long)
		assert.True(t, known(long), "it may be retried")
		long = next
	}
	place, _ := table.find(slow)
	assert.Equal(t, client.Cursor("slow"), place)

	for range 2 * capacity {
		table.add(far, 0)
	}
	assert.False(t, known(slow))
	assert.LessOrEqual(t, len(table.byNumber), capacity)
}
