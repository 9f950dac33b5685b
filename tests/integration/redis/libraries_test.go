package redis

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A round uses a library for a moment, and fails if the library's promise is broken.
type round func(context.Context) error

// An application connects a library to a router, with the library's default settings.
type application func(t *testing.T, address string) round

func TestGoLibrariesOutlastMovesAndFailovers(t *testing.T) {
	outlast(t, map[string]application{"scs": scsLogins, "redsync": redsyncLocks, "go-redis": goRedisBank})
}

func TestNodeLibrariesOutlastMovesAndFailovers(t *testing.T) {
	needProgram(t, "node")
	_, err := os.Stat("node/node_modules/redlock")
	need(t, err, `run "npm ci" in tests/integration/redis/node`)
	outlast(t, map[string]application{
		"express-session":       program("node", "node/sessions.js"),
		"rate-limiter-flexible": program("node", "node/limiter.js"),
		"redlock":               program("node", "node/locks.js"),
	})
}

func TestRedisPyOutlastsMovesAndFailovers(t *testing.T) {
	// Debian's packages are for this Python, which need not be the first in PATH.
	const python = "/usr/bin/python3"
	need(t, exec.Command(python, "-c", "import redis").Run(), "install python3-redis to run this test")
	outlast(t, map[string]application{"redis-py": program(python, "python/bank.py")})
}

// outlast runs the applications' rounds without a pause, while every key moves
// three times and each group loses its leader.
func outlast(t *testing.T, applications map[string]application) {
	r := deployGroups(t)
	var running sync.WaitGroup
	var stopped atomic.Bool
	defer running.Wait()
	defer stopped.Store(true)

	finished := map[string]*atomic.Int64{}
	for name, start := range applications {
		next, count := start(t, r.address), new(atomic.Int64)
		finished[name] = count
		running.Go(func() {
			for !stopped.Load() {
				ctx, cancel := context.WithTimeout(t.Context(), cluster.Timeout)
				err := next(ctx)
				cancel()
				if !assert.NoError(t, err, name) {
					return
				}
				count.Add(1)
			}
		})
	}
	awaitRounds := func(more int64) {
		goals := map[string]int64{}
		for name, count := range finished {
			goals[name] = count.Load() + more
		}
		for name, goal := range goals {
			cluster.Await(t, "a round of "+name, func() bool { return t.Failed() || finished[name].Load() >= goal })
		}
		if t.Failed() {
			t.FailNow()
		}
	}

	awaitRounds(1)
	r.beginSwap()
	r.wait()
	awaitRounds(1)
	for _, group := range r.groups {
		leader := r.leader(group)
		r.beginSwap()
		leader.Kill()
		r.wait()
		awaitRounds(1)
	}
	// The round that was under way may have made its checks before the last fault.
	awaitRounds(1)
}

// program is an application in another language. It gets the router's URL as
// its last argument, and answers each line of its input with a round and "ok".
func program(name string, args ...string) application {
	return func(t *testing.T, address string) round {
		var stderr process.Output
		cmd := exec.CommandContext(t.Context(), name, append(args, "redis://"+address)...)
		cmd.Stderr = &stderr
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		wait := sync.OnceValue(cmd.Wait)
		t.Cleanup(func() { _ = wait() }) // The end of the test kills it.

		lines := bufio.NewScanner(stdout)
		return func(ctx context.Context) error {
			kill := func() { _ = cmd.Process.Kill() } // It may have ended by itself.
			defer context.AfterFunc(ctx, kill)()
			if _, err := io.WriteString(stdin, "\n"); err == nil && lines.Scan() && lines.Text() == "ok" {
				return nil
			}
			kill()
			err := wait()
			return fmt.Errorf("it printed %q and ended (%w):\n%s", lines.Text(), err, stderr.String())
		}
	}
}
