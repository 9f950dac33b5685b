package redis

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/gateway/resp"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

// header matches what comes before each word of a request.
var header = regexp.MustCompile(`(^\*\d+)?\r\n(\$\d+\r\n|$)`)

func TestRepliesMatchRedis(t *testing.T) {
	const seeds, pipelines, deepest = 8, 40, 60
	theirs, d := startRedis(t), deploy(t)
	_, strict := serveWith(t, resp.Options{Client: d.Client, Strict: true, AllowFlush: true})
	for seed := range uint64(seeds) {
		version, ours := 2+seed%2, d.address
		if seed%4 == 3 {
			ours = strict
		}
		// Each seed goes on from the last one's keys, so a failure ends them all.
		require.True(t, t.Run(fmt.Sprintf("seed_%d_RESP%d", seed, version), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			want, got := connect(t, theirs), connect(t, ours)
			hello := fmt.Sprint("HELLO ", version)
			require.Equal(t, want.do(hello)[0][:3], got.do(hello)[0][:3], "the same kind and size of map")
			require.Equal(t, want.do("SCRIPT FLUSH"), got.do("SCRIPT FLUSH"), "each router has its own scripts")
			var history []string
			for range pipelines {
				var requests []string
				for range 1 + g.IntN(deepest) {
					requests = append(requests, g.requests()...)
				}
				// Comparing the values too shows a difference soon after its cause.
				requests = append(requests, encode(append([]string{"MGET"}, fewKeys...)...))
				want.write(strings.Join(requests, ""))
				got.write(strings.Join(requests, ""))
				for _, request := range requests {
					answer := want.reply()
					history = append(history, fmt.Sprintf("%q: %.60q", header.ReplaceAllString(request, " "), answer))
					require.Equal(t, answer, got.reply(), strings.Join(history[max(0, len(history)-deepest):], "\n"))
				}
			}
		}))
	}
}

func TestScriptsMatchRedis(t *testing.T) {
	text, err := os.ReadFile("../../../internal/gateway/script/testdata/scripts.txt")
	require.NoError(t, err)
	theirs, ours := startRedis(t), deploy(t).address
	for _, hello := range []string{"HELLO 2", "HELLO 3"} {
		want, got := connect(t, theirs), connect(t, ours)
		want.do(hello, "FLUSHALL")
		got.do(hello, "FLUSHALL")
		for source := range strings.SplitSeq(string(text), "\n") {
			if source == "" || strings.HasPrefix(source, "--") {
				continue
			}
			requests := encode("EVAL", source, "2", "a", "zebra", "5", "text") + encode("MGET", "a", "zebra")
			want.write(requests)
			got.write(requests)
			assert.Equal(t, want.replies(2), got.replies(2), "%s: %s", hello, source)
		}
	}
}

func TestWhatClientsSendByThemselvesMatchesRedis(t *testing.T) {
	want, got := connect(t, startRedis(t)), connect(t, deploy(t).address)
	for _, line := range []string{
		"AUTH secret", "AUTH default secret", "AUTH root secret", "AUTH a b c",
		"FUNCTION FLUSH", "FUNCTION FLUSH SYNC", "FUNCTION FLUSH NEVER", "FUNCTION LIST", "SCRIPT KILL", "SCRIPT LOAD", "SCRIPT FLUSH NEVER",
		"CONFIG GET appendonly", "CONFIG GET SAV?", "CONFIG GET nothing", "CONFIG GET",
		"COMMAND INFO nothing", "COMMAND DOCS nothing", "COMMAND GETKEYS MSET a 1 b 2", "COMMAND GETKEYS EVAL x 1 a b",
		"COMMAND GETKEYS PING a", "COMMAND GETKEYS nothing a", "COMMAND GETKEYS GET a b",
		"SET a 1 EXAT 1", "GET a", "RANDOMKEY", "SET a 1", "RANDOMKEY", "KEYS *", "KEYS b*", "FLUSHDB NEVER", "FLUSHDB ASYNC", "DBSIZE",
		"CLIENT SETNAME me", "WATCH a", "MULTI", "SET a 2", "RESET", "EXEC", "CLIENT GETNAME", "GET a",
	} {
		assert.Equal(t, want.do(line), got.do(line), line)
	}
	assert.Equal(t, want.do("HELLO 3 AUTH default secret")[0][:3], got.do("HELLO 3 AUTH default secret")[0][:3])
	assert.Equal(t, want.do("CONFIG GET save", "RESET", "GET a"), got.do("CONFIG GET save", "RESET", "GET a"))

	before := time.Now().Truncate(time.Microsecond)
	now, err := dialGoRedis(t, got.conn.RemoteAddr().String()).Time(t.Context()).Result()
	require.NoError(t, err)
	assert.WithinRange(t, now, before, time.Now())
}

func TestCommandDescribesEachCommandAsRedisDoes(t *testing.T) {
	theirs, err := dialGoRedis(t, startRedis(t)).Command(t.Context()).Result()
	require.NoError(t, err)
	ours, err := dialGoRedis(t, deploy(t).address).Command(t.Context()).Result()
	require.NoError(t, err)
	require.Contains(t, ours, "bitfield_ro")
	for name, got := range ours {
		want := theirs[name]
		require.NotNil(t, want, name)
		assert.Equal(t, []int8{want.Arity, want.FirstKeyPos, want.LastKeyPos, want.StepCount}, []int8{got.Arity, got.FirstKeyPos, got.LastKeyPos, got.StepCount}, name)
		for _, flag := range []string{"write", "denyoom", "no_auth", "movablekeys"} {
			assert.Equal(t, slices.Contains(want.Flags, flag), slices.Contains(got.Flags, flag), "%s: %s", name, flag)
		}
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
	port := strconv.Itoa(process.FreePorts(t, 1))
	cmd := exec.CommandContext(cluster.Context(t), "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	log, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // Its context has killed it.
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			return "127.0.0.1:" + port
		}
		t.Log(lines.Text())
	}
	require.FailNow(t, "redis-server did not start")
	return ""
}
