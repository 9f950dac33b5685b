package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/client"
	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// A workload uses an extension during a storm, on keys of its own.
type workload interface {
	prepare(w *world)                              // before the first fault
	start(n *nemesis, newRandom func() *rand.Rand) // Its goroutines are n's.
	check(w *world)                                // once the cluster has settled
}

// chooseWorkload gives a seed one workload at most, which keeps a seed cheap.
func (s *settings) chooseWorkload(random *rand.Rand) {
	switch random.IntN(6) {
	case 0, 1:
		s.workload = &family{}
	case 2:
		s.workload = &bank{}
	case 3:
		s.workload, s.clockAtBoot = &leases{}, skewedClocks(random.Uint64())
	case 4:
		s.workload = &following{}
	}
}

// noteRarePackets counts what no program logs.
func (w *world) noteRarePackets(packet simnet.Packet) {
	if reply, ok := packet.Reply.(*protocol.Followed); ok && reply.Afresh && packet.Request.(*protocol.Follow).Since.List != 0 {
		w.journal.Note(packet.From, "follower-afresh", "a follower must scan again")
	}
	if !request[*protocol.Chunk](packet) {
		return
	}
	for _, row := range packet.Request.(*protocol.Chunk).Rows {
		if row.Column != protocol.ValueColumn {
			w.journal.Note(packet.From, kindOf(row)+"-moved", fmt.Sprintf("sends the %s row of %q", kindOf(row), row.Key))
		}
	}
}

// kindOf names a row that is not a value.
func kindOf(row protocol.Row) string {
	switch {
	case row.Column == protocol.DeadlineColumn:
		return "deadline"
	case row.Column == protocol.LockColumn:
		return "lock"
	case row.Value == "":
		return "pending"
	}
	return "committed"
}

// extraRows lists the deadlines, locks and records in the stores of the running servers.
func (w *world) extraRows() (rows []string) {
	for address, view := range w.net.Servers() {
		view(func(s ext.State) {
			for row, err := range s.Store().Rows(keyspace.Span{}) {
				assert.NoError(w.t, err)
				if row.Column != protocol.ValueColumn {
					rows = append(rows, fmt.Sprintf("%s %s %s", address, kindOf(row), s.Config().Placement.Key(row.Key)))
				}
			}
		})
	}
	return rows
}

func (w *world) awaitOnlyValues(limit time.Duration) {
	w.t.Helper()
	for deadline := time.Now().Add(limit); len(w.extraRows()) > 0 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	require.Empty(w.t, w.extraRows(), "these rows are still there after %v", limit)
}

// callContext is impatient now and then, so that some outcomes are unknown.
func (w *world) callContext(random *rand.Rand) context.Context {
	if random.IntN(12) == 0 {
		return w.within(upTo(random, 200*time.Millisecond))
	}
	return w.within(8 * time.Second)
}

// mayFail accepts the ways in which a call may end on a faulty network.
func (w *world) mayFail(err error) {
	if err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
		assert.ErrorIs(w.t, err, client.ErrUnavailable)
	}
}

// expect reports a wrong answer in one line. One fault spoils many later answers,
// so only the first of a run is reported.
func (w *world) expect(isRight bool, otherwise string, args ...any) bool {
	w.t.Helper()
	if !isRight && !w.t.Failed() {
		w.t.Errorf("at %.3f s, %s", w.journal.Now().Seconds(), fmt.Sprintf(otherwise, args...))
	}
	return isRight
}

// transact is Transact that notes how it went.
func (w *world) transact(ctx context.Context, c *client.ShardKvClient, f func(*client.Tx) error) error {
	runs := 0
	err := c.Transact(ctx, func(tx *client.Tx) error { runs++; return f(tx) })
	if runs > 1 {
		w.journal.Note("callers", "txn-repeated", fmt.Sprintf("a transaction ran %d times", runs))
	}
	if err == nil {
		w.journal.Note("callers", "txn-committed", "a transaction committed")
	} else if errors.Is(err, client.ErrUnknownOutcome) {
		w.journal.Note("callers", "txn-unknown", "a transaction got no answer")
	}
	return err
}

// A mortal is the network of a client that dies when it has written so many times.
type mortal struct {
	simnet.Host
	writesLeft atomic.Int64
}

type mortalConn struct {
	net.Conn
	host *mortal
}

const immortal = 1 << 60

func (m *mortal) isDead() bool { return m.writesLeft.Load() < 0 }

func (m *mortal) Dial(ctx context.Context, address string) (net.Conn, error) {
	if m.isDead() {
		return nil, syscall.ENETDOWN
	}
	conn, err := m.Host.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return mortalConn{conn, m}, nil
}

func (c mortalConn) Write(data []byte) (int, error) {
	if c.host.writesLeft.Add(-1) < 0 {
		return 0, errors.Join(syscall.ENETDOWN, c.Close())
	}
	return c.Conn.Write(data)
}

// transactors are the clients of a workload of transactions.
type transactors struct {
	steady []*client.ShardKvClient
	doomed *client.ShardKvClient
	life   *mortal
}

func (ts *transactors) dial(w *world) {
	ts.steady = []*client.ShardKvClient{w.dial("x"), w.dial("y")}
	ts.life = &mortal{Host: w.net.Host("z")}
	ts.life.writesLeft.Store(immortal)
	var err error
	ts.doomed, err = client.Dial(w.t.Context(), w.controllerAddress(), client.WithNetwork(ts.life))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { ts.doomed.Close() })
}

// run has three callers make one call after another, and kills a fourth in the middle of a write.
func (ts *transactors) run(n *nemesis, newRandom func() *rand.Rand, anyCall, write func(context.Context, *client.ShardKvClient, *rand.Rand)) {
	w := n.world
	for i := range 3 {
		n.repeat(newRandom(), 300*time.Millisecond, func(random *rand.Rand) { anyCall(w.callContext(random), ts.steady[i%2], random) })
	}
	// A dead client's locks stop the others for seconds, so it must not die often.
	n.repeat(newRandom(), 8*time.Second, func(random *rand.Rand) {
		ts.life.writesLeft.Store(2 + random.Int64N(12))
		write(w.within(2*time.Second), ts.doomed, random)
		time.Sleep(3 * time.Second) // The client gives up what it does in the background.
		if ts.life.isDead() {
			w.journal.Note("faults", "client-killed", "a client died during a transaction")
		}
		ts.life.writesLeft.Store(immortal)
	})
}
