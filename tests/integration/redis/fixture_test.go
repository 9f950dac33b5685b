// Package redis tests the Redis protocol from outside: against a real
// redis-server, with the clients that people use, and under faults.
package redis

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/gateway/resp"
	"shardkv/tests/harness/cluster"
)

// A deployment is two servers behind the Redis protocol. Keys up to M are on the first.
type deployment struct {
	*cluster.Cluster
	servers [2]string
	address string
}

func deploy(t *testing.T) deployment {
	t.Helper()
	d := deployment{Cluster: cluster.Start(t)}
	for i, shard := range []string{"[0, M]", "[N, Z]"} {
		d.servers[i] = d.AddServer().Addr()
		d.Move(d.servers[i], shard)
	}
	d.Wait()
	_, d.address = serve(t, d.Client)
	return d
}

func serve(t *testing.T, kv *client.ShardKvClient) (s *resp.Server, address string) {
	t.Helper()
	return serveWith(t, resp.Options{Client: kv, AllowFlush: true})
}

func serveWith(t *testing.T, options resp.Options) (s *resp.Server, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	options.Logger, options.Metrics = slog.New(slog.NewTextHandler(t.Output(), nil)), metrics.NewRouter(slog.Default())
	s = resp.Serve(listener, options)
	t.Cleanup(func() { s.Close() })
	return s, listener.Addr().String()
}

// A wire is a connection that shows replies exactly as they were sent.
type wire struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func connect(t *testing.T, address string) wire {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(cluster.Timeout)))
	return wire{t, conn, bufio.NewReader(conn)}
}

// do pipelines inline commands, and returns their replies.
func (w wire) do(lines ...string) []string {
	w.t.Helper()
	w.send(lines...)
	return w.replies(len(lines))
}

func (w wire) send(lines ...string) {
	w.t.Helper()
	w.write(strings.Join(lines, "\r\n") + "\r\n")
}

func (w wire) write(text string) {
	w.t.Helper()
	_, err := io.WriteString(w.conn, text)
	require.NoError(w.t, err)
}

// replies returns the next replies, each without its last line ending.
func (w wire) replies(count int) []string {
	w.t.Helper()
	all := make([]string, count)
	for i := range all {
		all[i] = strings.TrimSuffix(w.reply(), "\r\n")
	}
	return all
}

func (w wire) reply() string {
	text, err := w.in.ReadString('\n')
	require.NoError(w.t, err)
	n, _ := strconv.Atoi(strings.TrimSpace(text[1:]))
	switch {
	case (text[0] == '$' || text[0] == '=') && n >= 0:
		body := make([]byte, n+2)
		_, err := io.ReadFull(w.in, body)
		require.NoError(w.t, err)
		return text + string(body)
	case text[0] == '%':
		n *= 2
	case text[0] != '*' && text[0] != '~':
		return text
	}
	for range n {
		text += w.reply()
	}
	return text
}

// encode writes a command as client libraries do.
func encode(words ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(words))
	for _, word := range words {
		text += bulk(word) + "\r\n"
	}
	return text
}

func bulk(text string) string { return fmt.Sprintf("$%d\r\n%s", len(text), text) }

// need skips a test for want of a tool, except in CI, which installs them all.
func need(t *testing.T, missing error, advice string) {
	t.Helper()
	if missing == nil {
		return
	}
	require.NotEqual(t, "true", os.Getenv("CI"), "%v; %s", missing, advice)
	t.Skipf("%v; %s", missing, advice)
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	need(t, err, "install it to run this test")
}

// run returns what a program prints, once it has succeeded.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	needProgram(t, program)
	cmd := exec.CommandContext(cluster.Context(t), program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
