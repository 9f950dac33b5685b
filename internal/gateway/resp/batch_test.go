package resp

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
	"shardkv/server"
	"shardkv/shardcontroller"
	"shardkv/tests/harness/cluster"
)

// A world is a fixture before two simulated servers. The first has the keys from
// A to M, the second those from N to Z, and nobody owns the digits.
type world struct {
	fixture
	network *simnet.Network
	direct  *client.ShardKvClient
}

func simulateCluster(t *testing.T, test func(*testing.T, world)) { simulateClusterAhead(t, 0, test) }

// simulateClusterAhead sets the servers' clocks ahead of the router's.
func simulateClusterAhead(t *testing.T, ahead time.Duration, test func(*testing.T, world)) {
	synctest.Test(t, func(t *testing.T) {
		network, quiet := simnet.New(), slog.New(slog.DiscardHandler)
		t.Cleanup(network.Close)
		controller, err := shardcontroller.Start(shardcontroller.Options{Listen: "controller:1", Network: network.Host("controller"), Logger: quiet})
		require.NoError(t, err)
		t.Cleanup(func() { controller.Close() })
		for _, host := range []string{"first", "second"} {
			network.SetClock(host, ahead)
			s, err := server.Start(t.Context(), server.Options{Listen: host + ":1", Controller: controller.Addr(), Network: network.Host(host), Logger: quiet})
			require.NoError(t, err)
			t.Cleanup(func() { s.Close() })
		}
		dial := func(host string) *client.ShardKvClient {
			return cluster.Dial(t, controller.Addr(), client.WithNetwork(network.Host(host)))
		}
		w := world{network: network, direct: dial("direct")}
		w.move(t, "first:1", "[A, M]")
		w.move(t, "second:1", "[N, Z]")
		w.fixture = newFixture(t, Options{Client: dial("router")})
		test(t, w)
	})
}

func (w world) move(t *testing.T, server, shards string) {
	require.NoError(t, w.direct.Move(t.Context(), server, cluster.Shards(t, shards)...))
	require.NoError(t, w.direct.Wait(t.Context()))
}

func (w world) value(key string) string {
	w.t.Helper()
	items, err := w.direct.GetItems(w.t.Context(), []string{key})
	require.NoError(w.t, err)
	return items[0].Value
}

// countMessages counts the reads and writes that the router sends from now on.
func (w world) countMessages() *atomic.Int32 {
	var count atomic.Int32
	w.network.SetRule(func(p simnet.Packet) simnet.Fate {
		switch p.Request.(type) {
		case *protocol.Read, *protocol.Write:
			if p.From == "router" {
				count.Add(1)
			}
		}
		return simnet.Fate{}
	})
	return &count
}

func TestGetsAndSetsShareOneMessageToEachServer(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		messages := w.countMessages()
		w.send("SET a 1\nSET y 2\nSET b 3\nSET z 4\n")
		w.expect(strings.Repeat("+OK\r\n", 4))
		assert.EqualValues(t, 2, messages.Swap(0))

		w.send("GET z\nGET a\nGET c\nPING\nSET d 5\nGET y\nSET e 6\nGET b\n")
		w.expect("$1\r\n4\r\n$1\r\n1\r\n$-1\r\n+PONG\r\n+OK\r\n$1\r\n2\r\n+OK\r\n$1\r\n3\r\n")
		assert.EqualValues(t, 3, messages.Load())
	})
}

func TestBatchKeepsOneKeysOrderAndItsConditions(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.send("SET b 0\nGET a\nSET a 1\nGET a\nSET a 2\nSET a 3 NX\nSET c 4 XX\nINCR a\nGET a\nGET b\n")
		w.expect("+OK\r\n$-1\r\n+OK\r\n$1\r\n1\r\n+OK\r\n$-1\r\n$-1\r\n:3\r\n$1\r\n3\r\n$1\r\n0\r\n")
	})
}

func TestBatchesLeaveWhenTheWindowIsFull(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		var sets, gets, values strings.Builder
		for i := range 3 * window {
			fmt.Fprintf(&sets, "SET %c%d %02d\n", 'a'+i%26, i, i)
			fmt.Fprintf(&gets, "GET %c%d\n", 'a'+i%26, i)
			fmt.Fprintf(&values, "$2\r\n%02d\r\n", i)
		}
		w.send(sets.String() + "DBSIZE\n" + gets.String() + "QUIT\n")
		assert.Equal(t, strings.Repeat("+OK\r\n", 3*window)+":96\r\n"+values.String()+"+OK\r\n", w.rest())
	})
}

func TestBatchesLeaveWhenMemoryPausesReading(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		defer w.occupy(sharedBytes / 2).Release()
		var gets strings.Builder
		for i := range 2 * privateBytes / callOverhead {
			fmt.Fprintf(&gets, "GET a%d\n", i)
		}
		w.send(gets.String())
		w.expect(strings.Repeat("$-1\r\n", 2*privateBytes/callOverhead))
	})
}

func TestBatchDoesNotWaitForHalfARequest(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.send("SET a 1\nSET b 2\n*2\r\n$3\r\nGE")
		w.expect("+OK\r\n+OK\r\n")
	})
}

func TestBadKeyFailsOnlyItsOwnCommand(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		tooLong := strings.Repeat("a", common.MaxKeyBytes+1)
		w.send("SET a 1\nSET " + tooLong + " 2\nSET 0 3\nSET b 4\nGET c\nGET " + tooLong + "\nGET 1\nQUIT\n")
		const refused = `-ERR a key of 4097 bytes.*\n-ERR no server owns.*\n`
		assert.Regexp(t, `^\+OK\r\n`+refused+`\+OK\r\n\$-1\r\n`+refused+`\+OK\r\n$`, w.rest())
		assert.Equal(t, "14", w.value("a")+w.value("b"))
	})
}

func TestDeadServerHoldsUpAndFailsOnlyItsOwnCommands(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		defer w.network.Block("router", "first")()
		began := time.Now()
		w.send("SET x 1\nSET a 1\nSET b 1\nGET c\nGET d\nSET y 1\nINCR y\n")
		w.expect("+OK\r\n")
		w.send("SET z 1\nQUIT\n")
		time.Sleep(time.Millisecond)
		assert.Equal(t, "21", w.value("y")+w.value("z"))
		assert.Regexp(t, `^(-ERR not applied: .*\n){4}\+OK\r\n:2\r\n\+OK\r\n\+OK\r\n$`, w.rest())
		assert.InDelta(t, callTimeout+lastTryTimeout+lingerTimeout, time.Since(began), float64(timerSlack))
	})
}

func TestKeyThatHasLeftADeadServerIsRead(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.move(t, "second:1", "[M, M]")
		require.Equal(t, w.kv.Locate("a"), w.kv.Locate("m"), "the router has yet to hear of the move")
		defer w.network.Block("router", "first")()
		w.send("GET a\nGET m\nQUIT\n")
		assert.Regexp(t, `^-ERR not applied: .*\n\$-1\r\n\+OK\r\n$`, w.rest())
	})
}

func TestBatchOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.network.SetRule(func(p simnet.Packet) simnet.Fate {
			write, ok := p.Request.(*protocol.Write)
			return simnet.Fate{Lose: ok && p.To == "router" && len(write.Keys) > 1}
		})
		w.send("SET a 1\nSET b 1\nQUIT\n")
		time.Sleep(time.Second)
		require.Equal(t, "1", w.value("a"))
		require.NoError(t, w.direct.Put(t.Context(), "a", "later"))
		assert.Regexp(t, `^(-ERR outcome unknown: .*\n){2}\+OK\r\n$`, w.rest())
		assert.Equal(t, "later", w.value("a"))
	})
}

func TestCloseInterruptsABatch(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		defer w.network.Block("router", "first")()
		w.send("SET a 1\nSET b 1\nGET a\n")
		synctest.Wait()
		began := time.Now()
		require.NoError(t, w.Close())
		assert.Zero(t, time.Since(began))
	})
}
