package keyspace

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func edgeText(random *rand.Rand, longest int) string {
	text := make([]byte, random.IntN(longest+1))
	for i := range text {
		text[i] = "\x009AZ`az{\xff"[random.IntN(9)]
	}
	return string(text)
}

func TestAWindowIsExactlyThePositionsThatCanBeSelected(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		s := Selection{edgeText(random, 2), Span{Position(edgeText(random, 1)), Position(edgeText(random, 2))}}
		key, anyCase := edgeText(random, 3), Selection{Position(s.Prefix), s.Span}
		require.Equal(t, anyCase.Contains(Position(key)), ByRange.Window(s).Contains(key), "%q in %q", key, s)
	}
}
