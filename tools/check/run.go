package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"shardkv/tests/harness/hang"
)

// stackDumpTime is how long a test that is past its limit gets to print its
// goroutines before it is killed.
const stackDumpTime = 5 * time.Second

// A test is one top-level test, fuzz target or example.
type test struct {
	label    string
	dir      string
	binary   string
	function string
	limit    time.Duration
	env      []string
	args     []string
	maxBytes int // of memory, or 0 for any amount
}

func (t test) run(ctx context.Context) result {
	start := time.Now()
	args := append([]string{"-test.run=^" + t.function + "$", "-test.v", "-test.timeout=" + t.limit.String()}, t.args...)
	output, err := runIsolated(ctx, t.limit+stackDumpTime, t, args...)
	r := judge(t.function, output, err)
	r.elapsed = time.Since(start)
	return r
}

// runIsolated runs a test binary in a process group of its own and returns its
// output. Nothing in that group survives the call.
func runIsolated(ctx context.Context, limit time.Duration, t test, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still running after %v", limit))
	defer cancel()

	var output boundedOutput
	cmd := exec.CommandContext(ctx, t.binary, args...)
	cmd.Dir = t.dir
	// By default the race detector sleeps for a second before every exit.
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	cmd.Env = append(cmd.Env, t.env...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second // A child left behind may hold the output open.
	if err := cmd.Start(); err != nil {
		return "", err
	}
	stopGuard := guardMemory(cmd.Process, t.maxBytes)
	err := cmd.Wait()
	excess := stopGuard()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Fails if the group is empty, as it should be.
	if err == nil {
		return output.String(), nil
	}
	text := hang.Shorten(output.String(), excess)
	if excess != "" && !strings.Contains(text, excess) {
		text += "\n" + hang.Prefix + excess
	}
	return strings.TrimSuffix(text, "\n") + "\n", errors.Join(err, context.Cause(ctx))
}
