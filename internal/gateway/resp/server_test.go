package resp

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/budget"
	"shardkv/internal/ext/metrics"
	"shardkv/internal/security/token"
)

// pipes is a listener whose connections have no buffers, so a test decides
// exactly when the server can write.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return nil }
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// A fixture is a Server on a fake clock. Unless it is given a cluster, a command
// that reached for one would panic.
type fixture struct {
	*Server
	t    *testing.T
	conn net.Conn
	logs *strings.Builder
	dial pipes
}

func simulate(t *testing.T, test func(*testing.T, fixture)) { simulateGuarded(t, nil, test) }

func simulateGuarded(t *testing.T, password *token.Token, test func(*testing.T, fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, Options{Token: password})) })
}

func newFixture(t *testing.T, options Options) fixture {
	listener, logs := make(pipes), &strings.Builder{}
	options.Logger, options.Metrics = slog.New(slog.NewTextHandler(logs, nil)), metrics.NewRouter(slog.Default())
	s := Serve(listener, options)
	near, far := net.Pipe()
	t.Cleanup(func() {
		assert.NoError(t, s.Close())
		assert.Zero(t, s.memory.Used(), "memory was not given back")
	})
	listener <- far
	return fixture{s, t, near, logs, listener}
}

// occupy takes bytes of the server's memory, as other connections would.
func (f fixture) occupy(bytes int) *budget.Share {
	share := f.memory.NewShare()
	require.True(f.t, share.Resize(bytes))
	return share
}

func (f fixture) send(text string) {
	f.t.Helper()
	_, err := io.WriteString(f.conn, text)
	require.NoError(f.t, err)
}

func (f fixture) expect(want string) {
	f.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(f.conn, got)
	require.NoError(f.t, err)
	require.Equal(f.t, want, string(got))
}

// rest returns what arrives until the server closes the connection.
func (f fixture) rest() string {
	f.t.Helper()
	all, err := io.ReadAll(f.conn)
	require.NoError(f.t, err)
	synctest.Wait()
	return string(all)
}

func TestIdleClientStaysAndSlowRequestIsCutOff(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		time.Sleep(time.Hour)
		f.send("*2\r\n$4\r\nECHO\r\n$100\r\n")
		for range 4 { // A trickle earns no more time.
			time.Sleep(stallTimeout / 5)
			f.send("x")
		}
		time.Sleep(stallTimeout / 4)
		f.send(strings.Repeat("x", 96) + "\r\nQUIT\r\n")
		assert.Equal(t, "-ERR "+errSlowRequest.Error()+"\r\n", f.rest())
	})
}

func TestLargeRequestMayTakeLong(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		part := strings.Repeat("x", 2*paceBytes)
		f.send("*2\r\n$4\r\nECHO\r\n$524288\r\n")
		for range 4 {
			time.Sleep(stallTimeout / 2)
			f.send(part)
		}
		f.send("\r\nQUIT\r\n")
		assert.Equal(t, "$524288\r\n"+strings.Repeat(part, 4)+"\r\n+OK\r\n", f.rest())
	})
}

func TestClientThatNeverReadsIsCutOff(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		f.send("PING\r\n")
		time.Sleep(2 * stallTimeout)
		assert.Empty(t, f.rest())
		assert.Contains(t, f.logs.String(), "left its replies unread")
	})
}

func TestClientThatReadsLateButSteadilyStays(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		for range 3 {
			f.send("PING\r\n")
			time.Sleep(stallTimeout - time.Millisecond)
			f.expect("+PONG\r\n")
		}
	})
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		const size, room = 1 << 18, 4 << 20
		const others = sharedBytes/2 - room // so that reading pauses early
		defer f.occupy(others).Release()
		// The count ends before the cut-off, after which input is thrown away until the connection closes.
		require.NoError(t, f.conn.SetWriteDeadline(time.Now().Add(stallTimeout/2)))
		echo, sent := []byte(encode("ECHO", strings.Repeat("x", size))), 0
		for ; sent < 2*room; sent += size {
			if _, err := f.conn.Write(echo); err != nil {
				require.ErrorIs(t, err, os.ErrDeadlineExceeded)
				break
			}
		}
		assert.InDelta(t, room, sent, size)
		time.Sleep(stallTimeout)
		assert.Empty(t, f.rest())
	})
}

func TestDeepPipelineMayBeWrittenBeforeAnyRead(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		const rounds, each = 3, 12_000
		for range rounds {
			f.send(strings.Repeat("PING\r\n", each))
			time.Sleep(stallTimeout * 3 / 5)
		}
		f.send("QUIT\r\n")
		assert.Equal(t, strings.Repeat("+PONG\r\n", rounds*each)+"+OK\r\n", f.rest())
	})
}

func TestRequestIsRefusedWhenSharedMemoryIsGone(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		defer f.occupy(sharedBytes).Release()
		f.send("PING\r\n" + encode("SET", "k", strings.Repeat("x", 2*privateBytes)))
		assert.Regexp(t, `^\+PONG\r\n-ERR the router holds too many .*\r\n$`, f.rest())
	})
}

func TestProtocolErrorFollowsEarlierReplies(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		f.send("PING\r\n*x\r\nSET k v\r\n")
		assert.Equal(t, "+PONG\r\n-ERR Protocol error: invalid multibulk length\r\n", f.rest())
	})
}

func TestHTTPClosesTheConnection(t *testing.T) {
	for _, head := range []string{"POST / HTTP/1.1", "Host: localhost", "host:localhost"} {
		simulate(t, func(t *testing.T, f fixture) {
			f.send(head + "\r\n\r\nSET k v\r\n")
			assert.Empty(t, f.rest())
			assert.Contains(t, f.logs.String(), "spoke HTTP")
		})
	}
}

func TestShutdownAnswersWhatWasRead(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		f.send("PING\r\nPING\r\nSET half")
		synctest.Wait() // The server has read all of it.
		done := make(chan error)
		go func() { done <- f.Shutdown(t.Context()) }()
		synctest.Wait()
		f.send(" way\r\n")
		assert.Equal(t, "+PONG\r\n+PONG\r\n", f.rest())
		assert.NoError(t, <-done)
		assert.Empty(t, f.logs.String())
	})
}

// A lateConn is a connection whose read is overtaken by a shutdown: the read
// succeeds, but only after the shutdown has begun.
type lateConn struct {
	net.Conn
	shutDown func()
}

func (c lateConn) Read(p []byte) (int, error) {
	c.shutDown()
	return copy(p, "INCR a\r\n"), nil
}

func TestBytesThatArriveAfterShutdownBeganAreNotRead(t *testing.T) {
	conn, _ := net.Pipe()
	defer conn.Close()
	open, shutDown := context.WithCancel(t.Context())
	socket := newSocket(open, lateConn{conn, shutDown})
	defer socket.release()
	socket.beforeRead = func() {}

	n, err := socket.Read(make([]byte, bufferBytes))
	assert.Zero(t, n)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestShutdownCutsOffWhenItsContextEnds(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		f.send("PING\r\n")
		synctest.Wait() // The server is stuck on its reply.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, f.Shutdown(ctx), context.DeadlineExceeded)
		assert.Empty(t, f.rest())
	})
}
