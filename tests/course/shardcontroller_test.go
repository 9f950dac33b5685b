package course

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/common"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/tests/harness/cluster"
)

// To the controller an address is only a name, so these tests start no servers.
const (
	bear     = "bear:713"
	elephant = "elephant:4000"
	tiger    = "tiger:9999"
)

func TestJoin(t *testing.T) {
	c := cluster.Start(t)

	requireQuery(t, c, layout{}, "A new cluster has no servers.")

	join(t, c, tiger)
	requireQuery(t, c, layout{tiger: ""}, "A server joins with no shards, even the first.")

	// Servers are listed in byte order, whichever joined first.
	join(t, c, bear, elephant)
	assert.Equal(t, "bear:713: \nelephant:4000: \ntiger:9999: \n", c.Config().String())

	c.Move(bear, "[A, G]")
	require.Error(t, c.Client.Join(t.Context(), bear), "A member cannot join again.")
	requireQuery(t, c, layout{bear: "[A, G]", elephant: "", tiger: ""}, "Trying to join again does not cost a member its shards.")
}

func TestLeaveBeforeMove(t *testing.T) {
	c := cluster.Start(t)

	require.Error(t, c.Client.Leave(t.Context(), bear), "Only a member can leave.")

	join(t, c, bear, elephant, tiger)
	leave(t, c, elephant)
	requireQuery(t, c, layout{bear: "", tiger: ""}, "Leaving removes that server and no other.")

	require.Error(t, c.Client.Leave(t.Context(), elephant), "A server cannot leave twice.")
	requireQuery(t, c, layout{bear: "", tiger: ""}, "A refused Leave changes nothing.")

	join(t, c, elephant)
	requireQuery(t, c, layout{bear: "", elephant: "", tiger: ""}, "A server that has left may come back.")

	leave(t, c, bear, elephant, tiger)
	requireQuery(t, c, layout{}, "The cluster may become empty again.")
}

func TestLeaveAfterMove(t *testing.T) {
	c := cluster.Start(t)
	join(t, c, tiger, elephant, bear)
	c.Move(bear, "[A, G]")
	c.Move(elephant, "[N, S]")
	c.Move(tiger, "[0, 9], [H, M]")

	leave(t, c, tiger)
	requireQuery(t, c, layout{bear: "[0, 9], [A, G], [H, M]", elephant: "[N, S]"},
		"All of a leaver's shards go to the first server in byte order, and are not merged with their neighbours.")

	join(t, c, tiger)
	requireQuery(t, c, layout{bear: "[0, 9], [A, G], [H, M]", elephant: "[N, S]", tiger: ""},
		"A server that comes back does not get its old shards.")

	leave(t, c, bear)
	requireQuery(t, c, layout{elephant: "[0, 9], [A, G], [H, M], [N, S]", tiger: ""},
		"When the first server leaves, the next inherits, though another has less.")

	leave(t, c, elephant, tiger)
	requireQuery(t, c, layout{}, "The cluster may become empty again.")
	join(t, c, bear)
	requireQuery(t, c, layout{bear: ""}, "The last server's shards have nobody to go to, and stay unassigned.")

	// A server that polls becomes the holder of what it owns. This one polls twice, and dies.
	c.Move(bear, "[A, G]")
	process := protocol.Group{Name: bear, ID: protocol.NewID(), Members: []string{bear}}
	first := ask[*protocol.Assignment](t, c, &protocol.Poll{Sender: protocol.Sender{Group: process}})
	ask[*protocol.Assignment](t, c, &protocol.Poll{Sender: protocol.Sender{Group: process, Version: first.Version}})
	require.Equal(t, []protocol.Group{process}, holders(t, c), "Query must list the holdings")

	// It is still the holder, and the same process, when it has left and when it is put back.
	join(t, c, tiger)
	leave(t, c, bear)
	require.Equal(t, []protocol.Group{process}, holders(t, c), "Leave must keep the entry of a holder")
	join(t, c, bear)
	require.Equal(t, []protocol.Group{process}, holders(t, c), "Join must keep the entry of a holder")

	ask[*protocol.Changed](t, c, &protocol.Leave{RequestID: protocol.RequestID{Caller: protocol.NewID(), Seq: 1}, Server: bear, ID: protocol.NewID()})
	requireQuery(t, c, layout{bear: "", tiger: "[A, G]"}, "Another process cannot leave in its name.")

	// Once it counts as down it can be forced out, member or not, and its data is given up.
	leave(t, c, bear)
	cluster.Await(t, "a forced Leave to be accepted", func() bool { return c.Client.ForceLeave(t.Context(), bear) == nil })
	assert.Empty(t, holders(t, c), "a forced Leave must expel the server")
	assert.Len(t, status(t, c).Losses, 1)
}

func TestHandoutExampleMoves(t *testing.T) {
	c := cluster.Start(t)
	join(t, c, bear, elephant, tiger)

	c.Move(bear, "[H, L]")
	c.Move(elephant, "[0, 9]")
	c.Move(tiger, "[A, G]")
	requireQuery(t, c, layout{bear: "[H, L]", elephant: "[0, 9]", tiger: "[A, G]"}, "A move assigns a range that nobody owned.")

	leave(t, c, bear)
	requireQuery(t, c, layout{elephant: "[0, 9], [H, L]", tiger: "[A, G]"},
		"Elephant is the first remaining server, so it inherits.")

	c.Move(tiger, "[2, 5]")
	requireQuery(t, c, layout{elephant: "[0, 1], [6, 9], [H, L]", tiger: "[2, 5], [A, G]"},
		"Taking the middle of a shard leaves its two ends.")

	join(t, c, bear)
	c.Move(bear, "[A, Z]")
	requireQuery(t, c, layout{bear: "[A, Z]", elephant: "[0, 1], [6, 9]", tiger: "[2, 5]"},
		"One range takes from two servers and from nobody, and arrives as one shard.")

	c.Move(bear, "[I, K]")
	requireQuery(t, c, layout{bear: "[A, H], [I, K], [L, Z]", elephant: "[0, 1], [6, 9]", tiger: "[2, 5]"},
		"The range is cut out of the target too.")
}

func TestComplexMoves(t *testing.T) {
	c := cluster.Start(t)
	join(t, c, bear, elephant, tiger)
	c.Move(bear, "[0, Z]")

	c.Move(elephant, "[W, Z], [0, 3]")
	requireQuery(t, c, layout{bear: "[4, V]", elephant: "[0, 3], [W, Z]", tiger: ""}, "One move takes both ends of a shard.")

	c.Move(tiger, "[2, 9]")
	requireQuery(t, c, layout{bear: "[A, V]", elephant: "[0, 1], [W, Z]", tiger: "[2, 9]"},
		"A range over a boundary trims the shards on both sides, and A follows 9.")

	c.Move(tiger, "[C, C], [E, E]")
	requireQuery(t, c, layout{bear: "[A, B], [D, D], [F, V]", elephant: "[0, 1], [W, Z]", tiger: "[2, 9], [C, C], [E, E]"},
		"A shard may be one character wide, and several may come out of one.")

	c.Move(elephant, "[D, D]")
	requireQuery(t, c, layout{bear: "[A, B], [F, V]", elephant: "[0, 1], [D, D], [W, Z]", tiger: "[2, 9], [C, C], [E, E]"},
		"A range that matches a shard exactly leaves nothing behind.")

	c.Move(tiger, "[B, G]")
	requireQuery(t, c, layout{bear: "[A, A], [H, V]", elephant: "[0, 1], [W, Z]", tiger: "[2, 9], [B, G]"},
		"A range swallows the shards inside it, the target's too, and trims those at its ends.")

	c.Move(elephant, "[H0, HM]")
	settled := layout{bear: "[A, A], [HN, VZ]", elephant: "[0, 1], [H0, HM], [W, Z]", tiger: "[2, 9], [B, G]"}
	requireQuery(t, c, settled, "Wider bounds divide a character between two servers.")

	require.Error(t, c.Client.Move(t.Context(), "walrus:1", cluster.Shards(t, "[0, Z]")...), "A move to a server that is no member is refused.")
	overlapping := append(cluster.Shards(t, "[0, 5], [K, P]"), cluster.Shards(t, "[P, T]")...)
	require.Error(t, c.Client.Move(t.Context(), bear, overlapping...), "A move of ranges that overlap is refused.")
	require.Error(t, c.Client.Move(t.Context(), bear), "A move of no ranges is refused.")
	requireQuery(t, c, settled, "A refused move changes nothing.")

	c.Move(tiger, "[0, Z]")
	requireQuery(t, c, layout{bear: "", elephant: "", tiger: "[0, Z]"}, "The whole keyspace is one range like any other.")
}

func TestConcurrentJoinsAndLeaves(t *testing.T) {
	c := cluster.Start(t)
	names := serverNames(200)
	leavers, stayers := names[:100], names[100:]

	// Of two joins under one name, exactly one succeeds.
	requireOneOfTwoSucceeds(t, leavers, func(name string) error { return c.Client.Join(t.Context(), name) })
	require.Equal(t, leavers, c.Config().Servers())

	// So it is with two leaves, while other servers join.
	c.Move(leavers[0], "[0, Z]")
	join(t, c, stayers[0])
	var joins sync.WaitGroup
	for _, name := range stayers[1:] {
		joins.Go(func() { assert.NoError(t, c.Client.Join(t.Context(), name)) })
	}
	requireOneOfTwoSucceeds(t, leavers, func(name string) error { return c.Client.Leave(t.Context(), name) })
	joins.Wait()

	want := layout{}
	for _, name := range stayers {
		want[name] = ""
	}
	want[stayers[0]] = "[0, Z]"
	requireQuery(t, c, want, "No join or leave is lost, and a shard that passes from leaver to leaver ends at the first server that stays.")
}

func TestConcurrentMoves(t *testing.T) {
	c := cluster.Start(t)
	names := serverNames(1000)
	shards := common.SplitInto(len(names))
	join(t, c, names...)

	for round := range 2 {
		want := layout{}
		var moves sync.WaitGroup
		for i, name := range names {
			shard := shards[(i+round)%len(shards)]
			want[name] = shard.String()
			moves.Go(func() { assert.NoError(t, c.Client.Move(t.Context(), name, shard)) })
		}
		moves.Wait()
		// The ranges are disjoint, so every order of the moves ends the same way.
		requireQuery(t, c, want, "The first round assigns every shard. In the second, each server loses one and gains another.")
	}

	// When all servers claim the same range, one gets the whole of it.
	everything := cluster.Shards(t, "[0, Z]")
	var claims sync.WaitGroup
	for _, name := range names {
		claims.Go(func() { assert.NoError(t, c.Client.Move(t.Context(), name, everything...)) })
	}
	claims.Wait()
	config := c.Config()
	var owned []common.Shard
	for _, name := range names {
		owned = append(owned, config.Shards(name)...)
	}
	assert.Equal(t, everything, owned)
}

// A layout gives each server's shards as "query" prints them.
type layout map[string]string

// requireQuery checks that Query returns exactly these servers and shards. The rule is
// what "make grade" tells a student if it does not.
func requireQuery(t *testing.T, c *cluster.Cluster, want layout, rule ...any) {
	t.Helper()
	got := layout{}
	for line := range strings.Lines(c.Config().String()) {
		name, shards, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		got[name] = shards
	}
	require.Equal(t, want, got, rule...)
}

// holders returns the server of each holding, as Query gives it to a client.
func holders(t *testing.T, c *cluster.Cluster) (groups []protocol.Group) {
	t.Helper()
	config := ask[*protocol.Config](t, c, &protocol.Query{})
	for _, holding := range config.Holdings {
		groups = append(groups, config.Groups[holding.Group])
	}
	return groups
}

// ask sends the controller one message, and returns its reply.
func ask[R protocol.Message](t *testing.T, c *cluster.Cluster, request protocol.Message) R {
	t.Helper()
	pool := rpc.NewPool(nil)
	defer pool.Close()
	reply, err := protocol.Expect[R](pool.CallAddress(cluster.Context(t), c.Controller.Addr(), request))
	require.NoError(t, err)
	return reply
}

// requireOneOfTwoSucceeds calls change twice for each name, all at once.
func requireOneOfTwoSucceeds(t *testing.T, names []string, change func(name string) error) {
	t.Helper()
	succeeded := make(chan string, 2*len(names))
	var calls sync.WaitGroup
	for _, name := range slices.Repeat(names, 2) {
		calls.Go(func() {
			if change(name) == nil {
				succeeded <- name
			}
		})
	}
	calls.Wait()
	close(succeeded)

	var got []string
	for name := range succeeded {
		got = append(got, name)
	}
	require.ElementsMatch(t, names, got)
}

func join(t *testing.T, c *cluster.Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		require.NoError(t, c.Client.Join(t.Context(), name))
	}
}

func leave(t *testing.T, c *cluster.Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		require.NoError(t, c.Client.Leave(t.Context(), name))
	}
}

// serverNames returns n made-up addresses, in byte order.
func serverNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("server-%04d.invalid:1", i)
	}
	return names
}
