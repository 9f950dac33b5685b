// Package datadir tests data directories as users meet them: through the real
// programs, and as an older version left them.
package datadir

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"shardkv/internal/durable/wal"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// A node is a running server or controller with a data directory.
type node struct {
	process.Node
	dir string
}

func start(t *testing.T, program, dir string, args ...string) node {
	t.Helper()
	args = append([]string{"--data-dir", dir}, args...)
	return node{Node: process.StartNode(t, program, args...), dir: dir}
}

func (n node) stop(t *testing.T) {
	t.Helper()
	n.Signal(syscall.SIGTERM)
	require.Zero(t, n.Wait())
}

func put(t *testing.T, server string, items map[string]string) {
	t.Helper()
	c := cluster.DialServer(t, server)
	for key, value := range items {
		require.NoError(t, c.Put(t.Context(), key, value))
	}
}

func requireHolds(t *testing.T, server string, items map[string]string) {
	t.Helper()
	cluster.RequireItems(t, cluster.DialServer(t, server), items)
}

// load reads a directory that is not in use.
func load(t *testing.T, dir string) wal.Contents {
	t.Helper()
	d, err := wal.Open(dir)
	require.NoError(t, err)
	defer d.Close()
	contents, err := d.Load()
	require.NoError(t, err)
	return contents
}

// only returns the one file in dir that matches a pattern.
func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, matches, 1)
	return matches[0]
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// fingerprint returns the mode, time and hash of dir and everything in it.
func fingerprint(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		files[path] = fmt.Sprint(info.Mode(), info.ModTime())
		if !info.IsDir() {
			files[path] += fmt.Sprintf(" %x", sha256.Sum256(read(t, path)))
		}
		return nil
	}))
	return files
}
