// Package process runs the real programs for a test. A process that is still
// running when its test ends is killed, and a failed test shows what each printed.
package process

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// timeout bounds every wait. Only a test that is about to fail uses it up.
	timeout       = 30 * time.Second
	checkInterval = 5 * time.Millisecond
)

// A Process is one run of a program. Its stdin is empty.
type Process struct {
	t              testing.TB
	name           string
	cmd            *exec.Cmd
	stdout, stderr Output
	exited         chan struct{}
}

// Start starts one of the programs in cmd.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return StartFile(t, Path(t, program), args...)
}

// StartFile starts the executable at path.
func StartFile(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	p := &Process{
		t:      t,
		name:   path + " " + strings.Join(args, " "),
		cmd:    exec.CommandContext(lifetime(t), path, args...),
		exited: make(chan struct{}),
	}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // The exit status is kept in ProcessState.
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("%s (%v)\nstdout:\n%sstderr:\n%s", p.name, p.cmd.ProcessState, p.Stdout(), p.Stderr())
		}
	})
	return p
}

// Run runs a program that must succeed, and returns its stdout.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	p := Start(t, program, args...)
	require.Zero(t, p.Wait(), "the exit status of %s", p.name)
	return p.Stdout()
}

// A Node is a server or a controller that is ready.
type Node struct {
	*Process
	Addr string
}

// StartNode starts a server or a controller, and waits until it is ready.
func StartNode(t testing.TB, program string, args ...string) Node {
	t.Helper()
	p := Start(t, program, args...)
	return Node{Process: p, Addr: p.AwaitReady()}
}

// lifetime ends with the test, or just before its time limit: that is a panic,
// which runs no cleanups and would leave the process behind.
func lifetime(t testing.TB) context.Context {
	test, ok := t.(*testing.T)
	if !ok {
		return t.Context() // A benchmark has no time limit.
	}
	deadline, ok := test.Deadline()
	if !ok {
		return t.Context()
	}
	ctx, cancel := context.WithDeadline(t.Context(), deadline.Add(-time.Second))
	t.Cleanup(cancel)
	return ctx
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has printed there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// AwaitReady waits for a server's or controller's ready line, and returns the address in it.
func (p *Process) AwaitReady() string {
	p.t.Helper()
	return p.AwaitStdout(`Listening on address (\S+)\n`)[1]
}

// AwaitStdout waits for stdout to match a regular expression, and returns the match and its groups.
func (p *Process) AwaitStdout(pattern string) []string {
	p.t.Helper()
	return p.await(&p.stdout, pattern)
}

// AwaitStderr is AwaitStdout for stderr.
func (p *Process) AwaitStderr(pattern string) []string {
	p.t.Helper()
	return p.await(&p.stderr, pattern)
}

func (p *Process) await(stream *Output, pattern string) []string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	require.Eventually(p.t, func() bool { return p.Exited() || wanted.MatchString(stream.String()) },
		timeout, checkInterval, "%s never printed %q", p.name, pattern)
	match := wanted.FindStringSubmatch(stream.String())
	require.NotNil(p.t, match, "%s exited without printing %q", p.name, pattern)
	return match
}

// Signal sends the process a signal. After SIGSTOP, it returns once the process has stopped.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	if signal == syscall.SIGSTOP {
		p.awaitStopped()
	}
}

func (p *Process) awaitStopped() {
	p.t.Helper()
	var status syscall.WaitStatus
	require.Eventually(p.t, func() bool {
		changed, err := syscall.Wait4(p.Pid(), &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return changed == p.Pid() || err != nil
	}, timeout, checkInterval, "%s did not stop", p.name)
	require.True(p.t, status.Stopped(), "%s has exited", p.name)
}

// Kill ends the process at once, and returns when it is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	p.Wait()
}

// Exited reports whether the process has ended and all its output has been read.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns its exit status: -1 if a signal killed it.
func (p *Process) Wait() int {
	p.t.Helper()
	require.Eventually(p.t, p.Exited, timeout, checkInterval, "%s did not exit", p.name)
	return p.cmd.ProcessState.ExitCode()
}
