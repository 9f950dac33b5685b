//go:build linux

package datadir

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// A missing sync shows only in a power cut, so these tests watch the system calls.

// requireSyncs runs kvctl to its end, and requires that it has synced each of dirs.
func requireSyncs(t *testing.T, dirs []string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(cluster.Context(t), "strace", "true").CombinedOutput(); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "strace does not work here: %v\n%s", err, output)
		t.Skipf("this test needs strace, and a machine that allows tracing: %v\n%s", err, output)
	}
	kvctl := process.Path(t, "kvctl")
	args = append([]string{"-f", "-y", "-e", "trace=fsync", kvctl}, args...)
	output, _ := exec.CommandContext(cluster.Context(t), "strace", args...).CombinedOutput()
	for _, dir := range dirs {
		assert.Regexp(t, `fsync\(\d+<`+regexp.QuoteMeta(dir)+`>`, string(output))
	}
}

func TestCertsSyncsTheDirectoriesThatItAddsTo(t *testing.T) {
	root := t.TempDir()
	certs := filepath.Join(root, "new", "certs")
	requireSyncs(t, []string{root, filepath.Dir(certs), certs}, "certs", certs)
}

func TestUpSyncsTheDirectoriesThatItAddsTo(t *testing.T) {
	// The port is taken, so kvctl ends by itself once it has made the directory.
	taken := start(t, "server", t.TempDir(), "0")
	_, port, err := net.SplitHostPort(taken.Addr)
	require.NoError(t, err)
	root := t.TempDir()
	data := filepath.Join(root, "new", "cluster")
	requireSyncs(t, []string{root, filepath.Dir(data)}, "up", "--port", port, "--data-dir", data)
}
