package redis

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"shardkv/client"
	kvnet "shardkv/net"
	"shardkv/tests/harness/cluster"
)

// A gate is a network that holds back what one server sends, until it is opened.
type gate struct {
	kvnet.TCP
	server string
	shut   atomic.Bool
	opened chan struct{}
}

type gatedConn struct {
	net.Conn
	gate *gate
}

func (g *gate) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := g.TCP.Dial(ctx, address)
	if err != nil || address != g.server {
		return conn, err
	}
	return gatedConn{conn, g}, nil
}

func (c gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.gate.shut.Load() {
		<-c.gate.opened
	}
	return n, err
}

// slowClient returns a client that hears nothing more from the first server
// until open is called. Its requests still arrive.
func (d deployment) slowClient(t *testing.T) (kv *client.ShardKvClient, open func()) {
	g := &gate{server: d.servers[0], opened: make(chan struct{})}
	kv = cluster.Dial(t, d.Controller.Addr(), client.WithNetwork(g))
	_, err := kv.GetItems(t.Context(), []string{"a"})
	require.NoError(t, err)
	g.shut.Store(true)
	open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), open)
	return kv, open
}

func (d deployment) awaitValue(t *testing.T, key, want string) {
	t.Helper()
	require.Eventually(t, func() bool {
		value, _ := d.Client.Get(t.Context(), key)
		return value == want
	}, cluster.Timeout, cluster.Poll, "%s never became %q", key, want)
}

func TestPipelineOverServersOfDifferentSpeed(t *testing.T) {
	d := deploy(t)
	kv, open := d.slowClient(t)
	_, address := serve(t, kv)
	w := connect(t, address)
	w.send("APPEND a 1", "APPEND a 2", "MSET a 3 y 3", "APPEND y 4", "APPEND z 5", "GET z", "DBSIZE", "SET x 6", "MGET a y")

	d.awaitValue(t, "a", "1")
	d.awaitValue(t, "z", "5") // It has overtaken the commands that wait for the slow server.
	items, err := d.Client.GetItems(t.Context(), []string{"a", "y", "x"})
	require.NoError(t, err)
	assert.Equal(t, "1", items[0].Value, "a's later commands wait for its first")
	assert.False(t, items[1].Found, "y's commands wait for the MSET, which waits for a")
	assert.False(t, items[2].Found, "nothing overtakes DBSIZE")

	open()
	assert.Equal(t, []string{":1", ":2", "+OK", ":2", ":1", bulk("5"), ":3", "+OK", "*2\r\n" + bulk("3") + "\r\n" + bulk("34")}, w.replies(9))
}

func TestMGetAndMSetSpanServersDuringMoves(t *testing.T) {
	const moves = 8
	d := deploy(t)
	ctx, shards := cluster.Context(t), cluster.Shards(t, "[G, S]")
	var mover errgroup.Group
	var finished atomic.Bool
	mover.Go(func() (err error) {
		defer finished.Store(true)
		for i := 0; i < moves && err == nil; i++ {
			if err = d.Client.Move(ctx, d.servers[i%2], shards...); err == nil {
				err = d.Client.Wait(ctx)
			}
		}
		return err
	})

	w := connect(t, d.address)
	for round, last := 1, false; !last; round++ {
		last = finished.Load()
		v := bulk(fmt.Sprint(round))
		require.Equal(t,
			[]string{"+OK", fmt.Sprintf("*5\r\n%[1]s\r\n%[1]s\r\n$-1\r\n%[1]s\r\n%[1]s", v), fmt.Sprint(":", round)},
			w.do(fmt.Sprintf("MSET a %[1]d h %[1]d r %[1]d z %[1]d", round), "MGET a h missing r z", "INCR n"))
	}
	require.NoError(t, mover.Wait())
}

func TestUnknownOutcomeIsAPlainError(t *testing.T) {
	d := deploy(t)
	kv, open := d.slowClient(t)
	_, address := serve(t, kv)
	w := connect(t, address)
	w.send("INCR a")
	d.awaitValue(t, "a", "1")

	// A closed client gives up as one that is out of time does, but sooner.
	var closing errgroup.Group
	closing.Go(kv.Close)
	assert.Regexp(t, "^-ERR outcome unknown: .*may have been made", w.reply())
	open()
	require.NoError(t, closing.Wait())
	assert.Regexp(t, "^-ERR not applied: ", w.do("INCR a")[0])
}

func TestShutdownWaitsForCommandsUnderWay(t *testing.T) {
	d := deploy(t)
	kv, open := d.slowClient(t)
	s, address := serve(t, kv)
	idle, busy := connect(t, address), connect(t, address)
	idle.do("PING")
	busy.send("INCR a", "INCR a")
	d.awaitValue(t, "a", "1")

	var stopping errgroup.Group
	stopping.Go(func() error { return s.Shutdown(cluster.Context(t)) })
	_, err := idle.in.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	idle.conn.Close()
	busy.send("INCR a") // Too late, and it must not cost the others their replies.
	open()
	rest, err := io.ReadAll(busy.in)
	require.NoError(t, err)
	assert.Equal(t, ":1\r\n:2\r\n", string(rest))
	busy.conn.Close()
	assert.NoError(t, stopping.Wait())
}

func TestCommandsRunAlthoughTheirClientClosesWithoutReading(t *testing.T) {
	d := deploy(t)
	var keys []string
	var pipeline string
	for i := range 500 {
		keys = append(keys, fmt.Sprint("key:", i))
		pipeline += encode("SET", keys[i], "a value of an ordinary length")
	}
	w := connect(t, d.address)
	w.write(pipeline)
	require.NoError(t, w.conn.Close())

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := d.Client.MultiGet(context.Background(), keys)
		assert.NoError(t, err)
	}, cluster.Timeout, 10*time.Millisecond)
}
