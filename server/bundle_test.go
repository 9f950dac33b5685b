package server

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/internal/protocol"
)

func bundleOf(puts ...protocol.Message) protocol.Message { return protocol.Batch(puts) }

func TestABundledPutIsAppliedOnceUnderItsOwnTicket(t *testing.T) {
	f := newFixture(t, early)
	first, second := put("a", "1"), put("b", "2")
	f.do(bundleOf(first, second), put("a", "newer"))
	item, _ := f.store.get("b")
	assert.Equal(t, second.RequestID.Tag(), item.Tag)

	assert.Equal(t, protocol.OwnRecord, f.results(first).Replay)
	f.do(bundleOf(first, put("c", "3")))
	assert.Equal(t, []string{"newer", "2", "3"}, f.see("a", "b", "c"))
}

func TestAStrayPutDoesNotHoldUpItsBundle(t *testing.T) {
	f := newFixture(t, early)
	stray := put("a", "stray")
	f.do(after(stray, put("a", "later")), bundleOf(stray, put("b", "2")))
	assert.Equal(t, []string{"later", "2"}, f.see("a", "b"))
}

// These bytes are format 1, as a log has them. Never change them.
func TestALoggedBundleIsStillRead(t *testing.T) {
	logged, err := protocol.Decode([]byte("\x0b\x07\x00\x00\x00\x05\x00\x00\x02\x01a\x01b\x02\x011\x012\x02\x03\x01\x05\x02"))
	require.NoError(t, err)
	f := newFixture(t, early)
	f.do(logged)
	retry := put("b", "again")
	retry.RequestID = protocol.RequestID{Caller: 5, Seq: 2}
	f.do(retry)
	assert.Equal(t, []string{"1", "2"}, f.see("a", "b"))
}

func TestAReceiptDoesNotKeepItsMessageAlive(t *testing.T) {
	liveBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const callers = 2000
	f, value, before := newFixture(t, early), strings.Repeat("v", 8000), liveBytes()
	for range callers / 2 {
		for _, sent := range []protocol.Message{put("a", value), bundleOf(put("a", value))} {
			received, err := protocol.Decode(protocol.Encode(sent))
			require.NoError(t, err)
			f.do(received)
		}
	}
	assert.Less(t, liveBytes()-before, callers*len(value)/10)
	assert.Len(t, f.receipts, callers)
}

func TestARefusedBundleChangesNothing(t *testing.T) {
	f := newFixture(t, early)
	ours := put("a", "1")
	f.reject(bundleOf(ours, put("z", "2")), protocol.NotHeld)
	assert.Equal(t, []string{missing}, f.see("a"))
	assert.Equal(t, protocol.FirstTime, f.results(ours).Replay)
}
