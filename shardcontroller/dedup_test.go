package shardcontroller

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

func TestTheLatestCallerKeepsItsRecord(t *testing.T) {
	f := newFixture(t, bear)
	for caller := range uint64(maxDedupRecords) {
		f.do(&protocol.Balance{RequestID: protocol.RequestID{Caller: caller + 1, Seq: 1}})
	}
	join := &protocol.Join{RequestID: protocol.RequestID{Caller: 1, Seq: 2}, Server: "tiger"}
	joined := f.do(join)
	f.do(&protocol.Balance{RequestID: protocol.RequestID{Caller: maxDedupRecords + 1, Seq: 1}})
	assert.Equal(t, joined, f.do(join))
}
