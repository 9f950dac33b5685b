package protocol

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/keyspace"
)

// Peers have these bytes. Never change them.
func TestCutsHaveTheseBytes(t *testing.T) {
	spans, homes := []keyspace.Span{{Start: "A", End: "B"}}, []keyspace.Span{{Start: "C"}}
	for want, message := range map[string]Message{
		"a302050607":                   &Cut{Step: ConfirmCut, Config: 5, ID: 6, PauseMillis: 7},
		"a405016106010141014201014300": &CutTaken{ID: 5, Address: "a", Keys: 6, Spans: spans, Homes: homes},
		"a5050101410142016b":           &ReadCut{ID: 5, Spans: spans, From: "k"},
	} {
		assert.Equal(t, want, hex.EncodeToString(Encode(message)), "%T", message)
		assert.EqualValues(t, Version2, NeededVersion(message), "%T", message)
	}
	assert.Equal(t, []CutStep{0, 1, 2, 3, 4}, []CutStep{PrepareCut, TakeCut, ConfirmCut, KeepCut, DropCut})
}
