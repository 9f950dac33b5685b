// Package release runs the release's real programs beside today's, each in a
// process of its own. It builds them from git history.
package release

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
	"shardkv/tests/release/checkout"
)

// A version is one of the two sets of programs.
type version string

const (
	released version = "released"
	current  version = "current"
)

func (v version) other() version {
	if v == released {
		return current
	}
	return released
}

// releasedPrograms is the directory of the release's executables, once they are built.
var releasedPrograms struct {
	once sync.Once
	dir  string
	err  error
}

func (v version) path(t *testing.T, program string) string {
	t.Helper()
	if v == current {
		return process.Path(t, program)
	}
	root := process.ModuleRoot(t)
	releasedPrograms.once.Do(func() { releasedPrograms.dir, releasedPrograms.err = checkout.Programs(root) })
	require.NoError(t, releasedPrograms.err)
	return filepath.Join(releasedPrograms.dir, program)
}

func (v version) start(t *testing.T, program string, args ...string) *process.Process {
	t.Helper()
	return process.StartFile(t, v.path(t, program), args...)
}

// run runs a program that must succeed, and returns its stdout.
func (v version) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	p := v.start(t, program, args...)
	require.Zero(t, p.Wait(), p.Stderr())
	return p.Stdout()
}

// fail runs a program that must fail, and returns its stderr.
func (v version) fail(t *testing.T, program string, args ...string) string {
	t.Helper()
	p := v.start(t, program, args...)
	require.Equal(t, 1, p.Wait(), p.Stdout())
	return p.Stderr()
}

// pipe gives a client a script, and returns its results and its errors in order.
func (v version) pipe(t *testing.T, script, program string, args ...string) string {
	t.Helper()
	path := v.path(t, program)
	cmd := exec.CommandContext(cluster.Context(t), path, args...)
	cmd.Stdin = bytes.NewBufferString(script)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output) + err.Error() + "\n"
	}
	return string(output)
}
