package resp

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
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
)

// another returns a second connection to the same router.
func (f fixture) another() fixture {
	near, far := net.Pipe()
	f.dial <- far
	f.conn = near
	return f
}

// ask sends one command, and returns the first line of its reply.
func (f fixture) ask(words ...string) string {
	f.send(encode(words...))
	line, err := bufio.NewReader(f.conn).ReadString('\n')
	require.NoError(f.t, err)
	return strings.TrimSpace(line)
}

// countRequests counts the router's requests to servers, and makes each take a millisecond.
func (w world) countRequests() *atomic.Int32 {
	var count atomic.Int32
	w.network.SetRule(func(p simnet.Packet) simnet.Fate {
		if p.From != "router" || p.To == "controller" {
			return simnet.Fate{}
		}
		count.Add(1)
		return simnet.Fate{Delay: time.Millisecond}
	})
	return &count
}

func TestACommandOnOneKeyIsOneRoundTrip(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.ask("SET", "a", "1", "PX", "9000") // The connection is made.
		requests := w.countRequests()
		for _, c := range w.commands.all {
			if c.keys != (keyPositions{1, 1, 1}) {
				continue
			}
			words := []string{c.name, "a", "1", "1"}[:max(c.arity, -c.arity)]
			require.NoError(t, w.direct.Put(t.Context(), "a", "1"))
			assert.NotRegexp(t, "^-", w.ask(words...), words)
			assert.EqualValues(t, 1, requests.Swap(0), words)
		}
	})
}

func TestAnEditWhoseReplyIsLostAppliesOnceAlthoughItsKeyMoves(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.network.SetRule(func(p simnet.Packet) simnet.Fate {
			_, isWrite := p.Request.(*protocol.Write)
			return simnet.Fate{Lose: isWrite && p.From == "first" && p.To == "router"}
		})
		w.send("INCRBYFLOAT a 0.5\n")
		time.Sleep(time.Second)
		w.move(t, "second:1", "[A, A]")
		w.expect("$3\r\n0.5\r\n")
		assert.Equal(t, "0.5", w.value("a"))
	})
}

func TestLifetimesRunOnTheServersClock(t *testing.T) {
	for name, commands := range map[string]string{
		"alone":       "SET a 1 PX 1500\nSET z 1\nPEXPIRE z 1500\n",
		"in a block":  "MULTI\nSET a 1 PX 1500\nSET z 1\nPEXPIRE z 1500\nEXEC\n",
		"in a script": `EVAL "redis.call('psetex', 'a', 1500, 1) redis.call('copy', 'a', 'z')" 0` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			simulateClusterAhead(t, time.Hour, func(t *testing.T, w world) {
				w.send(commands + "QUIT\n")
				require.NotContains(t, w.rest(), "-ERR") // This takes lingerTimeout.
				w.fixture = w.another()
				time.Sleep(1499*time.Millisecond - lingerTimeout)
				w.send("SET a 2 KEEPTTL\nMULTI\nINCR z\nEXEC\n")
				w.expect("+OK\r\n+OK\r\n+QUEUED\r\n*1\r\n:2\r\n")
				assert.Equal(t, ":2", w.ask("EXISTS", "a", "z"))
				time.Sleep(time.Second)
				assert.Equal(t, ":0", w.ask("EXISTS", "a", "z"))
			})
		})
	}
}

func TestWatch(t *testing.T) {
	const ran, stopped = "*1\r\n+OK\r\n", "*-1\r\n"
	for _, c := range []struct{ name, before, meanwhile, want string }{
		{"untouched", "SET a 1", "GET a", ran},
		{"still absent", "PING", "DEL a", ran},
		{"a refused write", "SET a 1", "SET a 2 NX EX 9", ran},
		{"another key is deleted", "SET b 1", "DEL b", ran},
		{"the same value", "SET a 1", "SET a 1", stopped},
		{"a new lifetime", "SET a 1", "EXPIRE a 99", stopped},
		{"it expires", "SET a 1 PX 700", "PING", stopped},
		{"made and deleted", "PING", "SET a 1\nDEL a", stopped},
		{"made and expired", "PING", "SET a 1 PX 1", stopped},
		{"made and deleted in one block", "PING", "MULTI\nSET a 1\nDEL a\nEXEC", stopped},
		{"made and deleted across servers", "PING", "MULTI\nSET a 1\nRENAME a y\nEXEC", stopped},
		{"a block deletes nothing", "PING", "MULTI\nSET b 1\nDEL a\nEXEC", ran},
		{"deleted and made", "SET a 1", "DEL a\nSET a 1", stopped},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulateCluster(t, func(t *testing.T, w world) {
				w.ask(strings.Fields(c.before)...)
				require.Equal(t, "+OK", w.ask("WATCH", "a"))
				other := w.another()
				other.send(c.meanwhile + "\nQUIT\n")
				other.rest()
				time.Sleep(time.Second)
				w.send("MULTI\nSET z done\nEXEC\n")
				w.expect("+OK\r\n+QUEUED\r\n" + c.want)
				assert.Equal(t, c.want == ran, w.value("z") == "done")
			})
		})
	}
}

func TestAnAbsentWatchedKeyCannotComeAndGoDuringExec(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		require.Equal(t, "+OK", w.ask("WATCH", "a"))
		commit := make(chan struct{})
		w.network.SetRule(func(p simnet.Packet) simnet.Fate {
			if _, isCommit := p.Request.(*protocol.CommitTxn); isCommit && p.From == "router" {
				return simnet.Fate{Hold: commit}
			}
			return simnet.Fate{}
		})
		w.send("MULTI\nSET b done\nEXEC\n")
		w.expect("+OK\r\n+QUEUED\r\n")
		time.Sleep(time.Millisecond)
		time.AfterFunc(time.Second, func() { close(commit) })
		require.NoError(t, w.direct.Put(t.Context(), "a", "1"))
		_, err := w.direct.Delete(t.Context(), "a")
		require.NoError(t, err)
		isDone := w.value("b") == "done"
		w.expect(map[bool]string{true: "*1\r\n+OK\r\n", false: "*-1\r\n"}[isDone])
	})
}

func TestExecRunsNothingAfterAWatchThatFailed(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		heal := w.network.Block("router", "first")
		assert.Regexp(t, "^-ERR not applied", w.ask("WATCH", "a"))
		heal()
		w.send("MULTI\nSET z 1\nEXEC\n")
		w.expect("+OK\r\n+QUEUED\r\n*-1\r\n")
	})
}

func TestConnectionsThatShareAKeyShareTransactions(t *testing.T) {
	const connections, rounds = 64, 5
	const limiter = "redis.call('set', KEYS[1], 0, 'EX', 60, 'NX') return redis.call('incr', KEYS[1])"
	simulateCluster(t, func(t *testing.T, w world) {
		requests := w.countRequests()
		var counts sync.Map
		var calling sync.WaitGroup
		for range connections {
			own := w.another()
			calling.Go(func() {
				for range rounds {
					_, isRepeated := counts.LoadOrStore(own.ask("EVAL", limiter, "1", "a"), true)
					assert.False(t, isRepeated)
				}
			})
		}
		calling.Wait()
		assert.Equal(t, fmt.Sprint(connections*rounds), w.value("a"))
		assert.Less(t, int(requests.Load()), connections*rounds/4)
	})
}

func TestATaskThatFailsTakesNoOtherWithIt(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.countRequests()
		var calling sync.WaitGroup
		for _, c := range []struct{ source, want string }{
			{"return redis.call('incr', KEYS[1]) > 0", "^:1"},
			{"redis.call('incr', KEYS[1]) while true do local s = string.rep('x', 1e7) end", "^-ERR .*MiB"},
			{"redis.call('incr', KEYS[1]) redis.pcall('get', '0')", "^-ERR no server owns"},
			{"redis.call('incr', KEYS[1]) redis.call('set', '0', 1)", "^-ERR no server owns"},
			{"return redis.call('incr', KEYS[1]) > 0", "^:1"},
			{"redis.call('incr', KEYS[1]) error('its writes stand')", "^-ERR .*its writes stand"},
		} {
			own := w.another()
			calling.Go(func() { assert.Regexp(t, c.want, own.ask("EVAL", c.source, "1", "a"), c.source) })
			time.Sleep(time.Microsecond)
		}
		calling.Wait()
		assert.Equal(t, "3", w.value("a"))
	})
}

func TestATransactionPastALimitChangesNothing(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		require.NoError(t, w.direct.Put(t.Context(), "large", strings.Repeat("x", 1<<20)))
		for _, source := range []string{
			"for i = 1, 99 do redis.call('setrange', 'k' .. i, 1e6, 'x') end",
			"for i = 1, 40 do redis.call('copy', 'large', 'k' .. i) end",
			fmt.Sprintf("for i = 1, %d do redis.call('set', 'k' .. i, 1) end", common.MaxTransactionKeys),
		} {
			assert.Regexp(t, "^-ERR .*use several", w.ask("EVAL", "redis.call('set', 'a', 1) "+source, "0"), source)
		}
		w.send("MULTI\nSET a 1\n" + strings.Repeat("GET large\n", 65) + "EXEC\n")
		w.expect("+OK\r\n" + strings.Repeat("+QUEUED\r\n", 66) + "-ERR " + errReplyTooLarge.Error() + "\r\n")
		assert.Equal(t, ":1", w.ask("DBSIZE"))
	})
}

func TestStrictPipelineAppliesInOrder(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.fixture = newFixture(t, Options{Client: w.kv, Strict: true})
		for i, commands := range []string{"SET data 0\nSET ready 0\n", "MSET ready 1 data 1\nPING\n", "DEL ready data\nPING\n"} {
			before := w.value("ready")
			heal := w.network.Block("router", "first")
			w.send(commands)
			time.Sleep(time.Second)
			assert.Equal(t, before, w.value("ready"), "its server is up, but that of data is not")
			heal()
			w.expect([]string{"+OK\r\n+OK\r\n", "+OK\r\n+PONG\r\n", ":2\r\n+PONG\r\n"}[i])
		}
	})
}

func TestFlushAndKeysCoverManyPages(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		w.fixture = newFixture(t, Options{Client: w.kv, AllowFlush: true})
		keys := make([]string, maxScanKeys+1)
		for i := range keys {
			keys[i] = fmt.Sprintf("%c%d", 'a'+i%26, i)
		}
		require.NoError(t, w.direct.MultiPut(t.Context(), keys, keys))
		w.send("KEYS ?1000*\n")
		w.expect("*2\r\n$5\r\nm1000\r\n$6\r\nq10000\r\n")

		servers := map[string]bool{}
		for range len(keys) / randomPageKeys {
			w.send("RANDOMKEY\n")
			in := bufio.NewScanner(w.conn)
			require.True(t, in.Scan(), "the length")
			require.True(t, in.Scan(), "the key")
			servers[w.kv.Locate(in.Text())] = true
		}
		assert.Len(t, servers, 2)

		assert.Equal(t, "+OK", w.ask("FLUSHALL"))
		page, err := w.direct.ScanPage(t.Context(), client.PageRequest{})
		require.NoError(t, err)
		assert.Empty(t, page.Entries)
	})
}

func TestScriptCacheForgetsWhatWasUsedLongestAgo(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		load := func(i int) string {
			code, problem := f.scripts.load(fmt.Sprint("return ", i, " --", strings.Repeat("x", 32<<10)))
			require.False(t, problem.IsError())
			return code.SHA
		}
		popular, unused := load(0), load(1)
		for i := range 2 * scriptCacheBytes / (32 << 10) {
			load(i + 2)
			require.NotNil(t, f.scripts.find(strings.ToUpper(popular)))
		}
		assert.Regexp(t, "^-NOSCRIPT", f.ask("EVALSHA", unused, "0"))
		assert.LessOrEqual(t, f.scripts.bytes, scriptCacheBytes)
	})
}

func TestAConnectionThatLeavesInsideMultiGivesItsMemoryBack(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		f.send("MULTI\n" + encode("SET", "a", strings.Repeat("x", 1<<20)))
		f.expect("+OK\r\n+QUEUED\r\n")
		assert.Positive(t, f.memory.Used()) // The fixture checks the rest.
	})
}

func TestAnOverwriteThatIsRefusedDoesNotHideTheKey(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		for _, refused := range []string{"'setex', 'a', 0, 1", "'psetex', 'a', 'soon', 1", "'mset', 'a', 1, 'b'"} {
			require.NoError(t, w.direct.Put(t.Context(), "a", "41"))
			assert.Equal(t, ":42", w.ask("EVAL", "redis.pcall("+refused+") return redis.call('incr', 'a')", "0"), refused)
		}
	})
}

func TestATaskDoesNotWaitForAServerThatOnlyAnotherNeeds(t *testing.T) {
	const source = "return redis.call('incr', KEYS[1])"
	simulateCluster(t, func(t *testing.T, w world) {
		defer w.network.Block("router", "second")()
		w.another().send(encode("EVAL", source, "2", "a", "z"))
		synctest.Wait()
		began := time.Now()
		assert.Equal(t, ":1", w.ask("EVAL", source, "2", "a", "b"))
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestAnExecThatIsRefusedGivesItsMemoryBack(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		// While this reply is unread, the connection has no room of its own for a call.
		unread := strings.Repeat("x", privateBytes-callOverhead/2)
		f.send(encode("ECHO", unread) + "MULTI\n" + encode("SET", "a", strings.Repeat("x", 1<<20)))
		synctest.Wait()
		others := f.occupy(sharedBytes - f.memory.Used())
		f.send("EXEC\n")
		synctest.Wait()
		others.Resize(0)
		f.expect(fmt.Sprintf("$%d\r\n%s\r\n+OK\r\n+QUEUED\r\n-ERR %v\r\n", len(unread), unread, errNoMemory))
		synctest.Wait()
		assert.Zero(t, f.memory.Used())
	})
}

func TestAScriptThatRunsOutOfTimeSaysThatNothingChanged(t *testing.T) {
	simulateCluster(t, func(t *testing.T, w world) {
		s := w.newSession(1)
		ended, end := context.WithCancel(t.Context())
		end()
		_, err := s.eval([]string{"eval", "return 1", "0"}).run(ended, w.kv)
		assert.ErrorIs(t, err, errOutOfTime)
	})
}
