package server

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/ext"
	"shardkv/internal/ext/batch"
	"shardkv/internal/protocol"
)

func newBatchFixture(t *testing.T) fixture {
	return newExtendedFixture(t, []ext.Extension{batch.Extension(nil)}, early)
}

func batchOf(puts ...protocol.Message) protocol.Message { return protocol.Batch(puts) }

func TestABatchedPutIsAppliedOnceUnderItsOwnRequestID(t *testing.T) {
	f := newBatchFixture(t)
	first, second := put("a", "1"), put("b", "2")
	f.do(batchOf(first, second), put("a", "newer"))
	row, _, err := f.state.store.Get(protocol.RowID{Key: "b"})
	require.NoError(t, err)
	assert.Equal(t, second.RequestID.Tag(), row.Tag)

	assert.Equal(t, protocol.OwnRecord, f.results(first).Replay)
	f.do(batchOf(first, put("c", "3")))
	assert.Equal(t, []string{"newer", "2", "3"}, f.see("a", "b", "c"))
}

func TestAStrayPutDoesNotHoldUpItsBatch(t *testing.T) {
	f := newBatchFixture(t)
	stray := put("a", "stray")
	f.do(after(stray, put("a", "later")), batchOf(stray, put("b", "2")))
	assert.Equal(t, []string{"later", "2"}, f.see("a", "b"))
}

// These bytes are format 1, as a log has them. Never change them.
func TestALoggedBatchIsStillRead(t *testing.T) {
	logged, err := protocol.Decode([]byte("\x0b\x07\x00\x00\x00\x05\x00\x00\x02\x01a\x01b\x02\x011\x012\x02\x03\x01\x05\x02"))
	require.NoError(t, err)
	f := newBatchFixture(t)
	f.do(logged)
	retry := put("b", "again")
	retry.RequestID = protocol.RequestID{Caller: 5, Seq: 2}
	f.do(retry)
	assert.Equal(t, []string{"1", "2"}, f.see("a", "b"))
}

func TestADedupRecordDoesNotKeepItsMessageAlive(t *testing.T) {
	liveBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const callers = 2000
	f, value, before := newBatchFixture(t), strings.Repeat("v", 8000), liveBytes()
	for range callers / 2 {
		for _, sent := range []protocol.Message{put("a", value), batchOf(put("a", value))} {
			received, err := protocol.Decode(protocol.Encode(sent))
			require.NoError(t, err)
			f.do(received)
		}
	}
	assert.Less(t, liveBytes()-before, callers*len(value)/10)
	assert.Len(t, f.state.dedup, callers)
}

func TestARefusedBatchChangesNothing(t *testing.T) {
	f := newBatchFixture(t)
	ours := put("a", "1")
	f.reject(batchOf(ours, put("z", "2")), protocol.NotHeld)
	assert.Equal(t, []string{missing}, f.see("a"))
	assert.Equal(t, protocol.FirstTime, f.results(ours).Replay)
}
