package diff

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

func TestAShortListIsCompletedToTheWholeOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var holdings keyspace.Map[uint64]
	var current protocol.Assignment
	for number := uint64(1); number < 500; number++ {
		start := random.IntN(990)
		span := keyspace.Span{Start: fmt.Sprintf("%03d", start), End: fmt.Sprintf("%03d", start+1+random.IntN(9))}
		if random.IntN(3) == 0 {
			holdings.Delete(span)
		} else {
			holdings.Set(span, number)
		}
		whole := protocol.Assignment{Version: protocol.Version{Number: number}}
		for span, epoch := range holdings.All() {
			whole.Holdings = append(whole.Holdings, protocol.Holding{Span: span, Epoch: epoch})
		}

		sent, err := protocol.Decode(protocol.Encode(shorten(&whole, current.Holdings, number-1)))
		require.NoError(t, err)
		short := sent.(*protocol.Assignment)
		assert.LessOrEqual(t, len(short.Holdings), 3)
		require.NoError(t, complete(short, current))
		require.Equal(t, protocol.Encode(&whole), protocol.Encode(short))
		current = whole
	}
	assert.Error(t, complete(&protocol.Assignment{Since: 7}, current))
}
