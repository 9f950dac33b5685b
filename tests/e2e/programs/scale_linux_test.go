package programs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/tests/harness/process"
)

const (
	simulatedServers = 1000 // and as many clients
	simulatedShards  = 10_000
)

// BenchmarkOneMove reports a real controller's CPU time for one move in a large
// cluster, whose servers and clients are played by this test. After the commit every
// client fetches the config, and every server polls.
func BenchmarkOneMove(b *testing.B) {
	c := startLargeCluster(b)
	measure := func(name string, round func()) {
		b.Run(name, func(b *testing.B) {
			began := cpuTime(b, c.controller.Pid())
			for b.Loop() {
				round()
			}
			used := cpuTime(b, c.controller.Pid()) - began
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*used.Seconds()/float64(b.N), "cpu-ms")
		})
	}
	measure("polls with no move", func() { forEveryone(c.poll) })
	measure("changes", func() { c.moveAndCatchUp(true) })
	measure("whole configs", func() { c.moveAndCatchUp(false) })
}

type largeCluster struct {
	b           *testing.B
	controller  process.Node
	spans       []keyspace.Span
	connections []*rpc.Pool // A server and a client share each.
	servers     []protocol.Sender
	clientsHave protocol.Version
	holder      int // of the shard that moves
}

func startLargeCluster(b *testing.B) *largeCluster {
	c := &largeCluster{b: b, controller: process.StartNode(b, "shardcontroller", "0")}
	for _, shard := range common.SplitInto(simulatedShards) {
		start, end := shard.Bounds()
		c.spans = append(c.spans, keyspace.Span{Start: start, End: end})
	}
	for i := range simulatedServers {
		name := fmt.Sprint("server", i)
		c.servers = append(c.servers, protocol.Sender{Group: protocol.Group{Name: name, ID: uint64(i + 1), Members: []string{name}}})
		c.connections = append(c.connections, rpc.NewPool(nil))
		b.Cleanup(c.connections[i].Close)
		move := &protocol.Move{Server: name}
		for j := i; j < len(c.spans); j += simulatedServers {
			move.Spans = append(move.Spans, c.spans[j])
		}
		c.call(i, &protocol.Register{Sender: c.servers[i]})
		c.call(i, move)
		c.poll(i)
	}
	c.clientsHave = c.call(0, &protocol.Query{}).(*protocol.Config).Version
	return c
}

func (c *largeCluster) call(from int, request protocol.Message) protocol.Message {
	reply, err := c.connections[from].CallAddress(c.b.Context(), c.controller.Addr, request)
	assert.NoError(c.b, err)
	return reply
}

func (c *largeCluster) poll(server int) {
	// With this interval, the server counts as up until the benchmark ends.
	poll := &protocol.Poll{Sender: c.servers[server], Keys: 1000, IntervalMillis: uint64(time.Minute.Milliseconds())}
	c.servers[server].Version = c.call(server, poll).(*protocol.Assignment).Version
}

func (c *largeCluster) moveOneShard() {
	from, to := c.holder, 1-c.holder
	receiver := c.servers[to].Group.Name
	c.call(from, &protocol.Move{Server: receiver, Spans: c.spans[:1]})
	c.poll(from)
	move := c.call(from, &protocol.Begin{Sender: c.servers[from], To: receiver}).(*protocol.Changed).Number
	c.poll(from)
	c.poll(to)
	c.call(from, &protocol.Commit{Sender: c.servers[from], Move: move})
	c.holder = to
}

func (c *largeCluster) moveAndCatchUp(onlyChanges bool) {
	c.moveOneShard()
	forEveryone(func(i int) {
		c.call(i, &protocol.Query{Have: c.clientsHave, AcceptsChanges: onlyChanges})
		c.poll(i)
	})
	c.clientsHave = c.servers[0].Version
}

func forEveryone(act func(i int)) {
	const atOnce = 8
	var calls sync.WaitGroup
	for first := range atOnce {
		calls.Go(func() {
			for i := first; i < simulatedServers; i += atOnce {
				act(i)
			}
		})
	}
	calls.Wait()
}

// cpuTime returns the time that a process has run, in the kernel and outside it.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	const userField, systemField, tick = 13, 14, 10 * time.Millisecond
	for _, field := range strings.Fields(string(stat))[userField : systemField+1] {
		ticks, err := strconv.Atoi(field)
		require.NoError(b, err)
		total += time.Duration(ticks) * tick
	}
	return total
}
