package server

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/protocol"
)

// recordChunk returns a chunk with the deduplication record that w left at the peer for keys.
func recordChunk(w *protocol.Write, lifetime uint64, keys ...string) *protocol.Chunk {
	return &protocol.Chunk{DedupRecords: []protocol.DedupRecord{
		{RequestID: w.RequestID, Lifetime: lifetime, Keys: keys, Results: make([]protocol.Result, len(keys))},
	}}
}

func (f fixture) age(steps uint64) {
	f.do(slices.Repeat([]protocol.Message{&protocol.AgeDedupRecords{}}, int(steps))...)
}

func TestARetriedDeleteGetsItsFirstAnswer(t *testing.T) {
	f := newFixture(t, early)
	findsNothing, findsOld := newWrite(protocol.Delete, "a", ""), newWrite(protocol.Delete, "a", "")
	old := put("a", "old")
	findsOld.WantOld = true
	f.do(findsNothing, old, findsOld, put("a", "new"))

	assert.Equal(t, &protocol.Results{Results: []protocol.Result{{}}, Replay: protocol.OwnRecord}, f.results(findsNothing))
	assert.Equal(t, []protocol.Result{{Found: true, Value: "old", Tag: old.RequestID.Tag()}}, f.results(findsOld).Results)
	assert.Equal(t, []string{"new"}, f.see("a"))
}

func TestALowerNumberIsRefused(t *testing.T) {
	f := newFixture(t, early)
	delayed := put("a", "1")
	f.do(after(delayed, put("b", "2")))
	f.reject(delayed, protocol.Invalid)
	assert.Equal(t, []string{missing}, f.see("a"))
}

func TestARefusedWriteLeavesNoDedupRecord(t *testing.T) {
	f, w := newFixture(t, late), put("a", "1")
	f.reject(w, protocol.NotHeld)
	f.receive(2, &protocol.Chunk{})
	f.do(w)
	assert.Equal(t, []string{"1"}, f.see("a"))
}

func TestDedupRecordsOfOneMultiPutUnite(t *testing.T) {
	f, whole := newFixture(t, late), put("a", "1", "b", "1", "z", "1")
	ourShare := put("z", "1")
	ourShare.RequestID = whole.RequestID
	f.do(ourShare)
	f.receive(2, recordChunk(whole, dedupLifetime, "a"))
	f.do(put("a", "later", "z", "later"))

	f.do(whole)
	assert.Equal(t, []string{"later", "1", "later"}, f.see("a", "b", "z"), "only b had not been written")
	f.do(put("b", "later"), whole)
	assert.Equal(t, []string{"later"}, f.see("b"))
}

func TestTheHigherDedupRecordWinsAMerge(t *testing.T) {
	t.Run("ours", func(t *testing.T) {
		f, first := newFixture(t, late), put("a", "1")
		second := after(first, newWrite(protocol.Append, "z", "x"))
		f.do(second)
		f.receive(2, recordChunk(first, dedupLifetime, "a"))
		f.reject(first, protocol.Invalid)
		f.do(second)
		assert.Equal(t, []string{"x"}, f.see("z"))
	})
	t.Run("the peer's", func(t *testing.T) {
		f, first := newFixture(t, late), put("z", "1")
		second := after(first, put("a", "2"))
		f.do(first)
		f.receive(2, recordChunk(second, dedupLifetime, "a"))
		f.reject(first, protocol.Invalid)
		assert.Equal(t, protocol.InheritedRecord, f.results(second).Replay)
	})
}

func TestADedupRecordLastsItsLifetimeAndNoLonger(t *testing.T) {
	f, w := newFixture(t, early), put("a", "1")
	next := after(w, put("a", "2"))
	f.do(next)
	f.age(dedupLifetime)
	f.reject(w, protocol.Invalid)
	f.age(1)
	assert.Equal(t, protocol.FirstTime, f.results(next).Replay)
}

func TestADedupRecordTravelsAsItsRemainingLifetime(t *testing.T) {
	f, w := newFixture(t, late), put("a", "1")
	next := after(w, put("a", "2"))
	f.receive(2, recordChunk(next, 3, "a"))
	f.age(3)
	f.reject(w, protocol.Invalid)
	f.age(1)
	assert.Equal(t, protocol.FirstTime, f.results(next).Replay)
}
