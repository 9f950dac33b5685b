package datadir

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

var fruit = map[string]string{"apple": "crimson", "pear": "green"}

// refused runs a program that must refuse dir and leave it untouched, and returns its error line.
func refused(t *testing.T, program, dir string, args ...string) string {
	t.Helper()
	before := fingerprint(t, dir)
	p := process.Start(t, program, append([]string{"--data-dir", dir}, args...)...)
	require.Equal(t, 1, p.Wait())
	require.Empty(t, p.Stdout())
	require.Regexp(t, `^error: [^\n]+; [^\n]+\n$`, p.Stderr())
	require.Equal(t, before, fingerprint(t, dir))
	return p.Stderr()
}

// usedDirectory returns what a standalone server with some keys left.
func usedDirectory(t *testing.T) string {
	t.Helper()
	s := start(t, "server", t.TempDir(), "0")
	put(t, s.Addr, fruit)
	s.stop(t)
	return s.dir
}

// usedMember returns a running controller, and its server, which held keys and has stopped.
func usedMember(t *testing.T) (controller, server node) {
	t.Helper()
	controller = start(t, "shardcontroller", t.TempDir(), "0")
	server = start(t, "server", t.TempDir(), process.FreeAddress(t), controller.Addr)
	c := cluster.Dial(t, controller.Addr)
	require.NoError(t, c.Move(t.Context(), server.Addr, cluster.Shards(t, "[0, Z]")...))
	require.NoError(t, c.Wait(cluster.Context(t)))
	put(t, server.Addr, fruit)
	server.stop(t)
	return controller, server
}

func TestADirectoryInUseIsRefused(t *testing.T) {
	s := start(t, "server", usedDirectory(t), "0")
	put(t, s.Addr, fruit) // After this it has no reason of its own to write.
	require.Contains(t, refused(t, "server", s.dir, "0"), s.dir+" is in use")
	require.Contains(t, refused(t, "shardcontroller", s.dir, "0"), s.dir+" is in use")
	requireHolds(t, s.Addr, fruit)
}

func TestAChangedDirectoryIsRefused(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(file []byte) []byte { return bytes.ReplaceAll(file, []byte(old), []byte(with)) }
	}
	for _, test := range []struct {
		name, file string
		change     func([]byte) []byte // nil removes the file
		cause      string
	}{
		{"damaged log", "log-*", replace("crimson", "crimsoN"), "is damaged: .*checksum"},
		{"truncated log", "log-*", func(file []byte) []byte { return file[:10_000] }, "is damaged: log-0+1 is truncated"},
		{"missing log", "log-*", nil, "is damaged: its log is missing"},
		{"damaged snapshot", "snapshot-*", func(file []byte) []byte { file[len(file)-1] ^= 1; return file }, "is damaged: snapshot 1: .*checksum"},
		{"truncated snapshot", "snapshot-*", func(file []byte) []byte { return file[:len(file)/2] }, "is damaged: snapshot 1: .*cut short"},
		{"missing snapshot", "snapshot-*", nil, "is damaged: snapshot-0+1 is missing"},
		{"newer version", "FORMAT", replace("2", "4"), "has format 4.*newer version"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := usedDirectory(t)
			path := only(t, dir, test.file)
			if test.change == nil {
				require.NoError(t, os.Remove(path))
			} else {
				require.NoError(t, os.WriteFile(path, test.change(read(t, path)), 0o600))
			}
			line := refused(t, "server", dir, "0")
			require.Contains(t, line, dir)
			require.Regexp(t, test.cause, line)
		})
	}
}

func TestADirectoryOfOtherFilesIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "thesis.tex"), nil, 0o600))
	require.Contains(t, refused(t, "server", dir, "0"), dir+" is not empty")
}

func TestAnotherMembersDirectoryIsRefused(t *testing.T) {
	controller, server := usedMember(t)
	require.Contains(t, refused(t, "server", server.dir, "0", controller.Addr), server.dir+" belongs to the server "+server.Addr)
}

func TestAnotherClustersDirectoryIsRefused(t *testing.T) {
	other := start(t, "shardcontroller", t.TempDir(), "0")
	controller, server := usedMember(t)
	require.Contains(t, refused(t, "server", server.dir, server.Addr, other.Addr), "belongs to another cluster")
	requireHolds(t, start(t, "server", server.dir, server.Addr, controller.Addr).Addr, fruit)
}

func TestAnotherProgramsDirectoryIsRefused(t *testing.T) {
	controller, server := usedMember(t)
	controller.stop(t)
	require.Contains(t, refused(t, "server", controller.dir, "0"), controller.dir+" belongs to a controller")
	require.Contains(t, refused(t, "shardcontroller", server.dir, "0"), server.dir+" belongs to the server")
}
