package docs

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

// manualPorts are the ports that the manual uses, or that "kvctl up" takes after one of them.
var manualPorts = []int{
	6379, 7000, 7011, 7012, 7013, 7021, 8080, 9101,
	13100, 13101, 13102, 13103, 13104, 13105, 13106, 13107, 13108, 13109, 13110, 13111,
	14100, 14101, 14102, 14103,
}

var (
	portLike = regexp.MustCompile(`\b\d{4,5}\b`)
	count    = regexp.MustCompile(`--(capacity|count|keys|rate) \d+`)
)

// A portMap is the first of a run of free ports, which stand for manualPorts in order.
type portMap int

func claimPorts(t *testing.T) portMap {
	return portMap(process.FreePorts(t, len(manualPorts)))
}

// apply puts free ports in place of the manual's.
func (m portMap) apply(text string) string {
	return portLike.ReplaceAllStringFunc(text, func(digits string) string {
		port, _ := strconv.Atoi(digits)
		if i := slices.Index(manualPorts, port); i >= 0 {
			return strconv.Itoa(int(m) + i)
		}
		return digits
	})
}

// applyToCode is apply for text that will run, and so must reach no port but the test's own.
func (m portMap) applyToCode(t *testing.T, code string) string {
	for _, digits := range portLike.FindAllString(count.ReplaceAllString(code, ""), -1) {
		port, _ := strconv.Atoi(digits)
		require.Contains(t, manualPorts, port, "add the port to manualPorts: %s", code)
	}
	return m.apply(code)
}
