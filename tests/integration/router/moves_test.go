package router

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A crowd repeats a step on several goroutines.
type crowd struct {
	t       *testing.T
	steps   atomic.Int64
	stopped atomic.Bool
	group   errgroup.Group
}

func startCrowd(t *testing.T, size int, step func(worker, round int) error) *crowd {
	c := &crowd{t: t}
	for worker := range size {
		c.group.Go(func() error {
			defer c.stopped.Store(true)
			for round := 0; !c.stopped.Load(); round++ {
				if err := step(worker, round); err != nil {
					return err
				}
				c.steps.Add(1)
			}
			return nil
		})
	}
	t.Cleanup(c.stop)
	return c
}

func (c *crowd) awaitSteps(more int) {
	goal := c.steps.Load() + int64(more)
	cluster.Await(c.t, "progress", func() bool { return c.steps.Load() >= goal || c.stopped.Load() })
}

func (c *crowd) stop() {
	c.stopped.Store(true)
	require.NoError(c.t, c.group.Wait())
}

const counter = "/v1/keys/counter"

// increment makes one attempt, and reports whether it won.
func increment(c caller) (bool, error) {
	read, err := c.try("GET", counter, nil)
	if err != nil {
		return false, err
	}
	n, err := strconv.Atoi(read.body)
	if err != nil {
		return false, err
	}
	written, err := c.try("PUT", counter, strings.NewReader(strconv.Itoa(n+1)), "If-Match: "+read.tag())
	if err == nil && written.status != 204 && written.status != 412 {
		err = fmt.Errorf("PUT answered %d: %s", written.status, written.body)
	}
	return written.status == 204, err
}

func TestSixteenIncrementersLoseNothingThroughTwoRoutersDuringMoves(t *testing.T) {
	t.Parallel()
	controller := process.Start(t, "shardcontroller", "0").AwaitReady()
	_, a := startServer(t, controller)
	_, b := startServer(t, controller)
	admin := cluster.Dial(t, controller)
	moveTo := func(server string) {
		require.NoError(t, admin.Move(t.Context(), server, cluster.Shards(t, "[0, Z]")...))
		require.NoError(t, admin.Wait(cluster.Context(t)))
	}
	moveTo(a)
	routers := []caller{startRouter(t, "--controller", controller), startRouter(t, "--controller", controller)}
	routers[0].expect(201, "PUT", counter, "0")

	var wins atomic.Int64
	writers := startCrowd(t, 16, func(worker, _ int) error {
		won, err := increment(routers[worker%2])
		if won {
			wins.Add(1)
		}
		return err
	})
	for _, server := range []string{b, a, b, a, b, a, b, a} {
		moveTo(server)
		writers.awaitSteps(100)
	}
	writers.stop()

	assert.Equal(t, fmt.Sprint(wins.Load()), routers[1].expect(200, "GET", counter, "").body)
	assert.Positive(t, wins.Load())
	assert.Less(t, wins.Load(), writers.steps.Load(), "no two increments ever raced")
}

func TestAReaderMissesNoKeyThroughAJoinAndALeaveUnderHashPlacement(t *testing.T) {
	t.Parallel()
	controller := process.Start(t, "shardcontroller", "0", "--placement", "hash").AwaitReady()
	leaver, _ := startServer(t, controller)
	startServer(t, controller)
	admin := cluster.Dial(t, controller)
	require.NoError(t, admin.Wait(cluster.Context(t)))
	keys := make([]string, 400)
	for i := range keys {
		keys[i] = fmt.Sprint("key-", i)
	}
	require.NoError(t, admin.MultiPut(t.Context(), keys, keys))

	router := startRouter(t, "--controller", controller)
	readers := startCrowd(t, 4, func(worker, round int) error {
		key := keys[(4*round+worker)%len(keys)]
		r, err := router.try("GET", "/v1/keys/"+key, nil)
		if err == nil && (r.status != 200 || r.body != key) {
			err = fmt.Errorf("GET %s answered %d: %s", key, r.status, r.body)
		}
		return err
	})
	readers.awaitSteps(len(keys))

	_, joiner := startServer(t, controller)
	cluster.Await(t, "the new server to hold keys", func() bool {
		status, err := admin.Status(t.Context())
		require.NoError(t, err)
		for _, server := range status.Servers {
			if server.Name == joiner && server.Keys > 0 {
				return len(status.Pending) == 0
			}
		}
		return false
	})
	readers.awaitSteps(len(keys))

	leaver.Signal(syscall.SIGTERM)
	require.Equal(t, 0, leaver.Wait())
	readers.awaitSteps(len(keys))
	readers.stop()
	values, err := admin.MultiGet(t.Context(), keys)
	require.NoError(t, err)
	assert.Equal(t, keys, values)
}
