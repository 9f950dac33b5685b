package ring

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"shardkv/internal/keyspace"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHashIsTheStartOfSHA256(t *testing.T) {
	assert.Equal(t, uint64(0xba7816bf8f01cfea), keyspace.Hash("abc"))
	assert.Equal(t, "ba7816bf8f01cfeaabc", keyspace.ByHash.Place("abc"))
	assert.Equal(t, "abc", keyspace.ByHash.Key(keyspace.ByHash.Place("abc")))
}

// naiveOwner is the definition: the point that is the shortest way on from the key's hash.
func naiveOwner(servers []string, virtualNodes int, key string) (owner string) {
	var nearest uint64
	for _, server := range servers {
		for i := range virtualNodes {
			if distance := keyspace.Hash(fmt.Sprint(server, "#", i)) - keyspace.Hash(key); owner == "" || distance < nearest {
				owner, nearest = server, distance
			}
		}
	}
	return owner
}

func TestRingAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	ring, servers := Ring{VirtualNodes: 3}, []string{}
	for step := range 200 {
		if name := fmt.Sprint("s", random.IntN(6)); slices.Contains(servers, name) {
			ring.Remove(name)
			servers = slices.DeleteFunc(servers, func(s string) bool { return s == name })
		} else {
			ring.Add(name)
			servers = append(servers, name)
		}
		var owners keyspace.Map[string]
		var arcs []keyspace.Span
		for arc, server := range ring.Arcs(keyspace.Span{}) {
			owners.Set(arc, server)
			arcs = append(arcs, arc)
		}
		assert.InDelta(t, min(len(servers), 1), keyspace.Share(arcs), 1e-9)
		// A key spelled as a point's name lies exactly on that point.
		for _, key := range []string{fmt.Sprint("key", step), fmt.Sprint("KEY", step), "s0#0", "s3#2"} {
			placed := keyspace.ByHash.Place(key)
			owner, _ := owners.At(placed)
			require.Equal(t, naiveOwner(servers, 3, key), owner, "%q among %v", key, servers)
			for _, server := range ring.Arcs(keyspace.Span{Start: keyspace.Position(placed), End: keyspace.Position(placed) + "!"}) {
				require.Equal(t, owner, server)
			}
		}
	}
}
