// Package overload asks too much of a real server process. In each test its
// memory must stay under a bound, another client must be served meanwhile, and
// it must recover with no help.
package overload

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/client"
	"shardkv/common"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var largestValue = strings.Repeat("0123456789abcdef", common.MaxValueBytes/16)

// A target is a server, and a well-behaved client that uses it throughout.
type target struct {
	process.Node
	t       *testing.T
	polite  *client.SimpleClient
	stop    context.CancelFunc
	stopped chan error
}

func startTarget(t *testing.T) *target {
	s := &target{Node: process.StartNode(t, "server", "0"), t: t, stopped: make(chan error, 1)}
	s.polite = cluster.DialServer(t, s.Addr)
	ctx, stop := context.WithCancel(t.Context())
	s.stop = stop
	go func() { s.stopped <- s.usePolitely(ctx) }()
	return s
}

// usePolitely gives each call the client's usual time, and fails with the first that needs more.
func (s *target) usePolitely(until context.Context) error {
	ticker := time.NewTicker(cluster.Poll)
	defer ticker.Stop()
	for i := 0; until.Err() == nil; i++ {
		if err := cluster.PutAndGet(s.t.Context(), s.polite, "polite", strconv.Itoa(i)); err != nil {
			return err
		}
		<-ticker.C
	}
	return nil
}

// awaitDrops waits until the server has logged count dropped connections with the given reason.
func (s *target) awaitDrops(count int, reason string) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return strings.Count(s.Stdout()+s.Stderr(), reason) >= count },
		cluster.Timeout, cluster.Poll, "the server did not drop %d connections with %q", count, reason)
}

// assertSurvived checks what every test promises.
func (s *target) assertSurvived(boundMiB int) {
	s.t.Helper()
	s.stop()
	assert.NoError(s.t, <-s.stopped, "the polite client was not served")
	if peak, known := s.peakMiB(); known {
		s.t.Logf("peak memory: %d MiB, of %d allowed", peak, boundMiB)
		assert.LessOrEqual(s.t, peak, boundMiB)
	} else {
		s.t.Log("memory was not checked: that needs Linux's /proc")
	}
	assert.NoError(s.t, cluster.PutAndGet(cluster.Context(s.t), cluster.DialServer(s.t, s.Addr), "afterwards", largestValue))
}

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func (s *target) peakMiB() (peak int, known bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0, false
	}
	kiB, err := strconv.Atoi(string(match[1]))
	return kiB >> 10, err == nil
}
