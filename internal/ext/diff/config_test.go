package diff

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A cluster is a controller whose config changes at random.
type cluster struct {
	random           *rand.Rand
	number           uint64
	ids              map[string]uint64 // by server
	shards, holdings keyspace.Map[string]
	lastReplyBytes   int
}

func newCluster() *cluster {
	c := &cluster{random: rand.New(rand.NewPCG(1, 2)), ids: map[string]uint64{}}
	for range 1000 {
		c.change()
	}
	return c
}

func (c *cluster) change() {
	c.number++
	start, name := c.random.IntN(9990), fmt.Sprint("server", c.random.IntN(30))
	span := keyspace.Span{Start: fmt.Sprintf("%04d", start), End: fmt.Sprintf("%04d", start+1+c.random.IntN(9))}
	tables := []*keyspace.Map[string]{&c.shards, &c.holdings}
	switch table := tables[c.random.IntN(2)]; c.random.IntN(50) {
	case 0:
		delete(c.ids, name)
		for _, table := range tables {
			for span, server := range maps.Collect(table.All()) {
				if server == name {
					table.Delete(span)
				}
			}
		}
	case 1:
		c.ids[name] = c.number
	case 2, 3, 4:
		table.Delete(span)
	default:
		c.ids[name] = max(c.ids[name], 1)
		table.Set(span, name)
	}
}

func (c *cluster) config() *protocol.Config {
	names := slices.Sorted(maps.Keys(c.ids))
	config := &protocol.Config{Version: protocol.Version{Number: c.number}, Joined: uint64(len(names)), ClusterVersion: 2, Durable: true}
	for _, name := range names {
		config.Groups = append(config.Groups, protocol.Group{Name: name, ID: c.ids[name], Members: []string{name}})
	}
	list := func(table *keyspace.Map[string]) (spans []protocol.GroupSpan) {
		for span, name := range table.All() {
			spans = append(spans, protocol.GroupSpan{Span: span, Group: uint64(slices.Index(names, name))})
		}
		return spans
	}
	config.Shards, config.Holdings = list(&c.shards), list(&c.holdings)
	return config
}

// serve answers as a controller does, and passes each reply through its encoding.
func (c *cluster) serve() rpc.Handler {
	handle := ServeQueries(func(_ context.Context, request protocol.Message) (protocol.Message, error) {
		if request.(*protocol.Query).Have.Number == c.number {
			return &protocol.Done{}, nil
		}
		return c.config(), nil
	})
	return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		data := protocol.Encode(protocol.Reply(handle(ctx, request)))
		c.lastReplyBytes = len(data)
		return protocol.Decode(data)
	}
}

func query(t *testing.T, client rpc.Handler) *protocol.Config {
	config, err := protocol.Expect[*protocol.Config](client(t.Context(), &protocol.Query{}))
	require.NoError(t, err)
	return config
}

func TestClientsHaveTheWholeConfigHoweverFarBehindTheyWere(t *testing.T) {
	c := newCluster()
	controller := c.serve()
	clients := map[int]rpc.Handler{} // by how many changes pass between their queries
	for _, every := range []int{1, 3, maxSteps, 3 * maxSteps} {
		clients[every] = Queries(nil)(controller)
		query(t, clients[every])
	}
	sent := map[int]int{}
	for i := 1; i <= 12*maxSteps; i++ {
		c.change()
		whole := protocol.Encode(c.config())
		for every, client := range clients {
			if i%every == 0 {
				require.Equal(t, whole, protocol.Encode(query(t, client)))
				sent[every] = max(sent[every], 100*c.lastReplyBytes/len(whole))
			}
		}
	}
	assert.Less(t, sent[1], 10, "percent of a whole config")
	assert.Less(t, sent[maxSteps], 30)
	assert.Equal(t, 100, sent[3*maxSteps])
}

func TestAConfigThatIsCurrentIsNotFetchedAgain(t *testing.T) {
	c := newCluster()
	first := c.config()
	client := Queries(first)(c.serve())
	assert.Same(t, first, query(t, client))
	assert.Equal(t, 1, c.lastReplyBytes)
	reply, err := client(t.Context(), &protocol.Query{Have: first.Version})
	require.NoError(t, err)
	assert.IsType(t, &protocol.Done{}, reply)
}

func TestOlderProgramsGetAndGiveWholeConfigs(t *testing.T) {
	c := newCluster()
	controller := c.serve()
	client := Queries(nil)(func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
		if protocol.NeededVersion(request) > protocol.Version1 {
			return nil, rpc.OlderRelease("it")
		}
		reply, err := controller(ctx, request)
		assert.IsType(t, &protocol.Config{}, reply)
		return reply, err
	})
	query(t, client)
	c.change()
	assert.Equal(t, c.config(), query(t, client))
}

func TestChangesThatDoNotFitAreRefused(t *testing.T) {
	old := newCluster().config()
	count := uint64(len(old.Groups))
	for _, step := range []protocol.ConfigStep{
		{KeptFirst: count, KeptLast: 1},
		{KeptFirst: 1}, // Spans are left with no server.
		{KeptFirst: count, Shards: protocol.SpanChanges{Added: []protocol.GroupSpan{{Group: count}}}},
	} {
		_, err := applyChanges(old, &protocol.ConfigChanges{Steps: []protocol.ConfigStep{step}})
		assert.ErrorIs(t, err, errMisfit)
	}
}
