package redis

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/cluster"
)

func TestRepliesMatchRedis(t *testing.T) {
	const seeds, pipelines, deepest = 6, 20, 60
	theirs, ours := startRedis(t), deploy(t).address
	for seed := range uint64(seeds) {
		version := 2 + seed%2
		// Each seed goes on from the last one's keys, so a failure ends them all.
		require.True(t, t.Run(fmt.Sprintf("seed_%d_RESP%d", seed, version), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			want, got := connect(t, theirs), connect(t, ours)
			hello := fmt.Sprint("HELLO ", version)
			require.Equal(t, want.do(hello)[0][:3], got.do(hello)[0][:3], "the same kind and size of map")
			for range pipelines {
				requests := make([]string, 1+g.IntN(deepest))
				for i := range requests {
					requests[i] = g.request()
				}
				want.write(strings.Join(requests, ""))
				got.write(strings.Join(requests, ""))
				for _, request := range requests {
					require.Equal(t, want.reply(), got.reply(), "%q", request)
				}
			}
		}))
	}
}

func TestInlineQuotingMatchesRedis(t *testing.T) {
	theirs, ours := startRedis(t), deploy(t).address
	g := generator{rand.New(rand.NewPCG(1, 0))}
	for range 300 {
		line := "ECHO "
		quote := g.pick(`"`, `'`, "")
		for range g.IntN(5) {
			line += g.pick("a", " ", "\t", `"`, `'`, `\`, `\n`, `\x4`, "1", "é")
		}
		line = strings.Replace(line, " ", " "+quote, 1) + quote
		want, got := connect(t, theirs), connect(t, ours)
		assert.Equal(t, want.do(line), got.do(line), "%q", line)
		want.conn.Close()
		got.conn.Close()
	}
}

// startRedis returns the address of a new redis-server that keeps nothing.
func startRedis(t *testing.T) string {
	t.Helper()
	needProgram(t, "redis-server")
	for range 3 { // Another process may take the port first.
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		address := free.Addr().(*net.TCPAddr)
		require.NoError(t, free.Close())

		cmd := exec.CommandContext(cluster.Context(t), "redis-server",
			"--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--save", "", "--dir", t.TempDir())
		log, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // Its context has killed it.
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept connections") {
				return address.String()
			}
			t.Log(lines.Text())
		}
	}
	require.FailNow(t, "redis-server did not start")
	return ""
}

// A generator makes commands on few keys, so that they often meet.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) key() string {
	return g.pick("a", "A", "count", "n", "zebra", "with space", "\x00\xff\r\n", "日本")
}

func (g generator) value() string {
	if g.IntN(2) == 0 {
		return strconv.Itoa(g.IntN(200) - 100)
	}
	return g.pick("", "0", "-0", "+1", "007", " 1", "1.5", "text", "\r\n+OK\r\n", "\x00\xfe",
		"9223372036854775807", "-9223372036854775808", "9223372036854775808", strings.Repeat("long", 50))
}

func (g generator) request() string {
	var words []string
	for part := range strings.FieldsSeq(g.pick(
		"GET k", "GET k", "SET k v", "SET k v", "SET k v o", "SET k v o o", "SET k v o o o", "SETNX k v",
		"GETDEL k", "APPEND k v", "STRLEN k", "DEL k", "DEL k k k", "UNLINK k k", "EXISTS k", "EXISTS k k k",
		"MGET k", "MGET k k k k", "MSET k v", "MSET k v k v k v", "INCR k", "DECR k", "INCRBY k v", "DECRBY k v",
		"TYPE k", "DBSIZE", "PING", "PING v", "ECHO v", "SELECT 0", "SELECT 99", "SELECT x", "HELLO 4", "HELLO x",
		"CLIENT GETNAME", "CLIENT SETNAME v", "EXEC", "DISCARD",
		"GET", "get k k", "SET k", "MSET k v k", "Incr k v", "DBSIZE k", "PING v v", "DEL",
	)) {
		switch part {
		case "k":
			part = g.key()
		case "v":
			part = g.value()
		case "o":
			part = g.pick("NX", "XX", "GET", "nx", "xx", "get", "NEVER")
		}
		words = append(words, part)
	}
	return encode(words...)
}
