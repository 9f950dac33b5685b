package balancer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

const mib = 1 << 20

// allOnA has 80 MiB on a, in eight equal parts with rate requests each, and nothing on b and c.
func allOnA(t *testing.T, rate uint64) *Cluster {
	c := clusterOf(t, "a [A, H]", "b [0, 9]", "c [I, Z]")
	for _, start := range "ABCDEFGH" {
		c.report(string(start), rate, 10*mib)
	}
	return c
}

func planText(c *Cluster) string {
	for _, server := range c.Servers {
		report := c.Loads[server]
		report.Current = true
		c.Loads[server] = report
	}
	return strings.Join(explain(c), "\n")
}

func TestPlanGivesTheReasonForAMoveForSize(t *testing.T) {
	assert.Contains(t, planText(allOnA(t, 0)), "move [A, C] from a to b: they store 80.0 MiB and 0 KiB, where 26.7 MiB is even, and this is about 30.0 MiB")
}

func TestATinyClusterIsLeftAlone(t *testing.T) {
	c := clusterOf(t, "a [A, B]", "b [C, C]")
	c.report("A", 0, 400_000)
	c.report("B", 0, 400_000)
	assert.Empty(t, BySize(c, maxMoves))
}

func TestNoMoveGoesToAServerWithoutRoom(t *testing.T) {
	for name, plan := range map[string]func(*Cluster) []Step{
		"size":     func(c *Cluster) []Step { return BySize(c, maxMoves) },
		"requests": func(c *Cluster) []Step { return ByRequests(c, maxMoves) },
		"keys":     ByKeys,
		"share":    func(c *Cluster) []Step { return Share(c, []string{"b", "c"}, maxMoves) },
	} {
		for _, free := range []float64{0, 5 * mib} {
			c := allOnA(t, 1000)
			report := c.Loads["a"]
			report.Rate = 8e6
			c.Loads["a"] = report
			c.Space = map[string]Space{"b": {Free: free}}
			steps := plan(c)
			assert.NotEmpty(t, steps, name)
			for _, step := range steps {
				assert.NotEqual(t, "b", step.To, name)
			}
		}
	}
}

func TestBytesOnTheirWayTakeUpRoom(t *testing.T) {
	c := allOnA(t, 1000)
	c.Space = map[string]Space{"b": {Free: 30 * mib}, "c": {}}
	c.Owners.Set(spans(t, "[A, A]")[0], "b")
	assert.Empty(t, ByRequests(c, maxMoves))
}

func TestSizeFillsNeitherACacheNorTheLastQuarterOfAServer(t *testing.T) {
	c := allOnA(t, 0)
	c.Space, c.Evicting = map[string]Space{"b": {Used: 300 * mib, Free: 100 * mib}}, map[string]bool{"c": true}
	assert.Contains(t, planText(c), "a stores 80.0 MiB, which is 3.00 times the mean, but load, pins or a lack of room")
}

func TestBusyDataIsExchangedOnlyIfThatGainsEnough(t *testing.T) {
	for backBytes, want := range map[uint64][]string{1: {"a>b [A, A]", "b>a [X, X]"}, 9 * mib: nil} {
		c := clusterOf(t, "a [A, B]", "b [X, X]")
		c.report("A", 1000, 10*mib)
		c.report("B", 0, 30*mib)
		c.report("X", 1000, backBytes)
		c.Pinned.Set(spans(t, "[B, B]")[0], struct{}{})
		assert.Equal(t, want, outline(BySize(c, maxMoves)))
	}
}

func TestTidyingDoesNotUndoAMoveForSize(t *testing.T) {
	c := clusterOf(t, "a [A, A], [X, X]", "b [B, B], [Y, Y]")
	c.report("A", 0, 110*mib)
	c.report("B", 0, 20*mib)
	c.report("X", 1000, 1)
	c.report("Y", 1000, 70*mib)
	c.SplitPoints = map[string]bool{"B": true}
	assert.Empty(t, ByRequests(c, maxMoves))
}

func TestPrefersASplitPointThatIsEasyToRead(t *testing.T) {
	c := clusterOf(t, "a [A, B]", "b [X, X]")
	c.report("A", 0, 100*mib)
	c.report("AZZZ", 0, mib/10)
	c.report("B", 0, 100*mib-mib/10)
	assert.Equal(t, []string{"a>b [A, A]"}, outline(BySize(c, maxMoves)))
}

func TestRoomPaysForEachKeysOverhead(t *testing.T) {
	space := spaceOf([]protocol.ServerStatus{
		{Name: "a", Keys: 1e6, Figures: protocol.Figures{Bytes: 20e6}},
		{Name: "b", Figures: protocol.Figures{Room: 100e6, Limit: protocol.MemoryLimit}},
	})
	assert.NotContains(t, space, "a")
	assert.Less(t, space["b"].Free, 50e6)
	assert.Positive(t, space["b"].Free)
}
