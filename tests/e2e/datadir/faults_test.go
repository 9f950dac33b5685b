package datadir

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/durable/wal"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// startLimited starts a server under a limit, which is given as options of ulimit.
func startLimited(t *testing.T, limit, dir string, flags ...string) (addr string, kill func()) {
	t.Helper()
	program := process.Path(t, "server")
	args := []string{"-c", "ulimit " + limit + ` && exec "$@"`, "sh", program, "--data-dir", dir, "0"}
	cmd := exec.CommandContext(cluster.Context(t), "sh", append(args, flags...)...)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "Listening on address %s\n", &addr)
	require.NoError(t, err)
	return addr, kill
}

func TestTheDiskFills(t *testing.T) {
	dir := t.TempDir()
	addr, kill := startLimited(t, "-f 4096", dir) // No file can grow past a few MiB.
	c := cluster.DialServer(t, addr)
	acknowledged := map[string]string{}
	var err error
	for i := 0; err == nil && i < 100; i++ {
		key, value := fmt.Sprint("key", i), strings.Repeat(fmt.Sprintf("%4d", i), 25_000)
		if err = c.Put(t.Context(), key, value); err == nil {
			acknowledged[key] = value
		}
	}
	require.NotEmpty(t, acknowledged)
	require.ErrorContains(t, err, dir)
	require.ErrorContains(t, err, "file too large")

	err = c.Put(t.Context(), "later", "refused")
	require.ErrorContains(t, err, "make room")
	require.NotErrorIs(t, err, client.ErrUnknownOutcome)
	requireHolds(t, addr, acknowledged)
	kill()

	roomy := start(t, "server", dir, "0")
	requireHolds(t, roomy.Addr, acknowledged)
	put(t, roomy.Addr, fruit)
}

func TestTheLogsEndIsTorn(t *testing.T) {
	const sector = 512
	s := start(t, "server", t.TempDir(), "0")
	put(t, s.Addr, fruit)
	s.Kill()

	// One more append, of which every other sector lands.
	path := only(t, s.dir, "log-*")
	torn, contents := read(t, path), load(t, s.dir)
	d, err := wal.Open(s.dir)
	require.NoError(t, err)
	next := contents.Snapshot + uint64(len(contents.Entries)) + 1
	require.NoError(t, d.Append(contents.State, []wal.Entry{{Index: next, Term: contents.State.Term, Data: bytes.Repeat([]byte{0xff}, 20_000)}}))
	require.NoError(t, d.Close())
	whole := read(t, path)
	for at := 0; at < len(torn); at += 2 * sector {
		copy(torn[at:at+sector], whole[at:])
	}
	require.True(t, bytes.Contains(torn, bytes.Repeat([]byte{0xff}, sector/2)))
	require.NoError(t, os.WriteFile(path, torn, 0o600))

	s = start(t, "server", s.dir, "0")
	requireHolds(t, s.Addr, fruit)
	put(t, s.Addr, map[string]string{"plum": "purple"})
}

func TestIdleConnectionsLeaveFilesForTheLog(t *testing.T) {
	httpAddr := process.FreeAddress(t)
	addr, _ := startLimited(t, "-n 128", t.TempDir(), "--http", httpAddr)
	c := cluster.DialServer(t, addr)
	require.NoError(t, c.Put(t.Context(), "first", "connects"))
	var idle []net.Conn
	for range 200 {
		for _, port := range []string{addr, httpAddr} {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", port)
			require.NoError(t, err)
			idle = append(idle, conn)
		}
	}
	// These writes need several new segments.
	for i := range 20 {
		require.NoError(t, c.Put(cluster.Context(t), fmt.Sprint("key", i), strings.Repeat("v", 100_000)))
	}
	for _, conn := range idle {
		require.NoError(t, conn.Close())
	}
	put(t, addr, fruit)
}

func TestTheDirectoryIsDeleted(t *testing.T) {
	s := start(t, "server", t.TempDir(), "0")
	put(t, s.Addr, fruit)
	require.NoError(t, os.RemoveAll(s.dir))
	s.AwaitStderr("its files have been deleted")

	err := cluster.DialServer(t, s.Addr).Put(t.Context(), "later", "refused")
	require.ErrorContains(t, err, "its files have been deleted")
	require.NotContains(t, err.Error(), "check that it is running")
	require.NotErrorIs(t, err, client.ErrUnknownOutcome)
	requireHolds(t, s.Addr, fruit)
}

func TestStatusSaysThatADirectoryIsDeleted(t *testing.T) {
	controller := start(t, "shardcontroller", t.TempDir(), "0")
	s := start(t, "server", t.TempDir(), "0", controller.Addr)
	kv := cluster.Dial(t, controller.Addr)
	require.NoError(t, kv.Balance(t.Context()))
	require.NoError(t, kv.Wait(cluster.Context(t)))
	require.NoError(t, os.RemoveAll(s.dir))
	require.NoError(t, os.RemoveAll(controller.dir))

	var warnings []string
	cluster.Await(t, "two warnings", func() bool {
		status, err := kv.Status(t.Context())
		require.NoError(t, err)
		warnings = status.Warnings
		return len(warnings) == 2
	})
	for i, who := range []string{"the controller", s.Addr} {
		require.Contains(t, warnings[i], who+" takes no writes, because its data directory has been deleted")
	}
}
