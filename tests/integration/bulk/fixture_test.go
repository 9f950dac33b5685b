// Package bulk tests kvctl import and export, as programs, against a real cluster.
package bulk

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/server"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A fixture is a cluster of two servers, which hold [0, K] and [L, Z].
type fixture struct {
	*cluster.Cluster
	t           *testing.T
	first, last *server.Server
}

func start(t *testing.T) *fixture {
	c := cluster.Start(t)
	f := &fixture{Cluster: c, t: t, first: c.AddServer(), last: c.AddServer()}
	c.Move(f.first.Addr(), "[0, K]")
	c.Move(f.last.Addr(), "[L, Z]")
	c.Wait()
	return f
}

// A run is one run of kvctl. Its streams may be replaced before it starts.
type run struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr strings.Builder
}

func (f *fixture) kvctl(command string, args ...string) *run {
	args = append([]string{command, "--controller", f.Controller.Addr()}, args...)
	r := &run{Cmd: exec.CommandContext(f.t.Context(), process.Path(f.t, "kvctl"), args...), t: f.t}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	return r
}

func (f *fixture) importing(input io.Reader, args ...string) *run {
	r := f.kvctl("import", append(args, "-")...)
	r.Stdin = input
	return r
}

// exits starts the run if need be, and waits for it to end with a status.
func (r *run) exits(status int) *run {
	r.t.Helper()
	if r.Process == nil {
		require.NoError(r.t, r.Start())
	}
	_ = r.Wait()
	require.Equal(r.t, status, r.ProcessState.ExitCode(), r.stderr.String())
	return r
}

func (f *fixture) exported(args ...string) string {
	return f.kvctl("export", args...).exits(0).stdout.String()
}
