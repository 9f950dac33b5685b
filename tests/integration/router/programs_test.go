package router

import (
	"io"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ctl/workload"
	"shardkv/tests/harness/cluster"
	"shardkv/tests/harness/process"
)

func TestARouterWaitsForItsController(t *testing.T) {
	controller := process.FreeAddress(t)
	waiting := process.Start(t, "router", "--controller", controller, "--listen", "0", "--resp", "0")
	stopped := process.Start(t, "router", "--controller", controller, "--listen", "0")
	waiting.AwaitStderr("waiting for the controller at " + controller)
	stopped.AwaitStderr("waiting for the controller")
	stopped.Signal(syscall.SIGTERM)
	assert.Equal(t, 0, stopped.Wait())

	process.Start(t, "shardcontroller", controller)
	redis := waiting.AwaitStdout(`^Listening on address \S+\nRedis protocol on address (\S+)\n$`)[1]
	pong, err := dialRaw(t, redis, "PING\r\n").replies.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "+PONG\r\n", pong)
}

// startDraining returns a router that has been told to stop, and a PUT that it waits for.
func startDraining(t *testing.T) (*process.Process, rawCall) {
	p := process.Start(t, "router", "--controller", start(t, 0).cluster.Controller.Addr(), "--listen", "0")
	addr := p.AwaitReady()
	put := dialRaw(t, addr, putHead(3, askFirst))
	require.Equal(t, 100, put.status())
	p.Signal(syscall.SIGTERM)
	p.AwaitStderr("answering the requests under way")
	cluster.Await(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	return p, put
}

func TestARouterDrainsOnSIGTERM(t *testing.T) {
	p, put := startDraining(t)
	put.write("red")
	assert.Equal(t, 201, put.status())
	assert.Equal(t, 0, p.Wait())
}

func TestASecondSignalCutsTheDrainShort(t *testing.T) {
	p, put := startDraining(t)
	p.Signal(syscall.SIGTERM)
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Stderr(), "error: stopped with requests under way")
	rest, _ := io.ReadAll(put.replies) // It may end in a reset.
	assert.NotContains(t, string(rest), "201 Created")
}

func TestAWriteToASilentServerHasAnUnknownOutcome(t *testing.T) {
	c := cluster.Start(t)
	server, addr := startServer(t, c.Controller.Addr())
	c.Move(addr, "[0, Z]")
	c.Wait()
	router := startRouter(t, "--controller", c.Controller.Addr(), "--timeout", "1s")
	router.expect(201, "PUT", apple, "red")

	server.Signal(syscall.SIGSTOP)
	refused := router.expect(503, "PUT", apple, "green")
	assert.Equal(t, "/problems/unknown-outcome", refused.problem(t).Type)
	assert.Empty(t, refused.header.Get("Retry-After"))
}

func TestVerifyNamesMissingAndWrongValues(t *testing.T) {
	f := start(t, 0)
	path := filepath.Join(t.TempDir(), "acked")
	ways := [][2]string{{"--server", "http://" + f.addr + "/"}, {"--controller", f.cluster.Controller.Addr()}}
	for _, way := range ways {
		kvctl(t, 0, "load", way[0], way[1], "--count", "5", "--acked", path)
	}
	acked, err := workload.ReadAcked(path)
	require.NoError(t, err)
	verify := func(summary, complaint string) {
		for _, way := range ways {
			p := kvctl(t, 1, "verify", way[0], way[1], "--acked", path)
			assert.Equal(t, summary, p.Stdout())
			assert.Contains(t, p.Stderr(), complaint)
		}
	}

	f.expect(204, "PUT", "/v1/keys/"+acked.Entries[0].Key, "changed")
	verify("10 acknowledged, 9 found, 0 missing, 1 wrong\n", `line 2: "`+acked.Entries[0].Key+`" has another value`)
	f.expect(204, "DELETE", "/v1/keys/"+acked.Entries[0].Key, "")
	verify("10 acknowledged, 9 found, 1 missing\n", `line 2: "`+acked.Entries[0].Key+`" is missing`)
}

func TestAnAckedFileSurvivesAKilledProbe(t *testing.T) {
	f := start(t, 0)
	path := filepath.Join(t.TempDir(), "acked")
	probe := process.Start(t, "kvctl", "probe", "--server", f.addr, "--seconds", "600", "--acked", path)
	awaitMoreWrites(t, path)
	probe.Kill()
	assert.Regexp(t, `^\d+ writes acknowledged in 0.1 seconds, 0 attempts refused\nlongest pause: \d+\.\d\d s\n$`,
		kvctl(t, 0, "probe", "--server", f.addr, "--seconds", "0.1", "--acked", path).Stdout())
	assert.Regexp(t, `^\d{2,} acknowledged, \d+ found, 0 missing\n$`, kvctl(t, 0, "verify", "--server", f.addr, "--acked", path).Stdout())
}

func TestMistakesGetOneLineAndTheirStatus(t *testing.T) {
	f := start(t, 0)
	names := strings.NewReplacer("FILE", filepath.Join(t.TempDir(), "file"), "ROUTER", f.addr, "CONTROLLER", f.cluster.Controller.Addr())
	for _, test := range []struct {
		command string
		status  int
		want    string
	}{
		{"router", 2, "give either --controller or --ring"},
		{"router --controller CONTROLLER --ring FILE", 2, "give either"},
		{"router --controller CONTROLLER --listen nowhere", 2, "is not an address"},
		{"router --controller CONTROLLER --listen ROUTER", 1, "address already in use"},
		{"router --controller CONTROLLER --listen 0 --resp ROUTER", 1, "cannot listen for the Redis protocol"},
		{"router --ring FILE", 1, "no such file"},
		{"kvctl load --acked FILE", 2, "give one of"},
		{"kvctl load --server ROUTER", 2, "--acked is missing"},
		{"kvctl load --server ROUTER --acked FILE --count 0", 2, "--count must be"},
		{"kvctl load --server redis://ROUTER --acked FILE", 2, "is not a router's URL"},
		{"kvctl probe --server ROUTER --acked FILE --seconds NaN", 2, "--seconds must be"},
		{"kvctl verify --server ROUTER --acked FILE", 1, "no such file"},
		{"kvctl probe --server http://ROUTER/elsewhere --acked FILE --seconds 0.1", 1, "no write was acknowledged"},
	} {
		words := strings.Fields(names.Replace(test.command))
		p := process.Start(t, words[0], words[1:]...)
		assert.Equal(t, test.status, p.Wait(), test.command)
		assert.Regexp(t, `^error: .*`+test.want+`.*\n$`, p.Stderr(), test.command)
	}
}
